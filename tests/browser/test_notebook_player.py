"""The player that a notebook shows for a capture, inside its sandboxed frame."""


def test_the_embedded_video_plays(sample_capture, browser, tmp_path):
    page, errors = browser.new_page(viewport={"width": 1000, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda line: errors.append(line.text))
    page.set_content(sample_capture._repr_html_())
    player = page.frame_locator("iframe")
    player.locator("body.ready").wait_for()
    frame = page.frames[1]
    frame.wait_for_function("() => document.querySelector('video').readyState >= 2")
    player.locator("h1").click()
    page.keyboard.press("Space")
    frame.wait_for_function("() => document.querySelector('video').currentTime > 0.5")
    page.screenshot(path=tmp_path / "player.png")
    page.close()
    assert not errors
