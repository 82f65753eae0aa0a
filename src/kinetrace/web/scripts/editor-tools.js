// The editor's buttons and keys, which turn the selection into edits, and the list of the edits made.

import { element, formatTime } from "../../report/scripts/dom.js";
import { lerp, rowNear } from "../../report/scripts/math.js";
import { hasHandle, jointLabel, pointIn } from "./editor-handles.js";
import { $, renderChildren, setText } from "./elements.js";

const ID_EDITS = ["join", "split", "exchange", "remove"];

/** The numbers of a view's first and last selected frame. Without a selection, both are the current frame. */
function selectedFrames({ range, clock }, view) {
  return (range ?? [clock.row, clock.row]).map((row) => view.frames[rowNear(view.times, clock.times[row])]);
}

/** What each button would do now. It is null for a button that cannot be used. */
function availableEdits(editor) {
  const { person, joint, range, track, view, views, camera } = editor;
  const [first, last] = selectedFrames(editor, view);
  const inView = track && { person, first_frame: first, last_frame: last, view: views[1] ? camera + 1 : null };
  const ofJoints = (kind, joints) => inView && joints && { ...inView, kind, joints };
  const [start, end] = [first, last].map((frame) => joint && pointIn(track, frame, joint));
  const [firstRow, lastRow] = [first, last].map((frame) => rowNear(view.frames, frame));
  function interpolate() {
    const times = Array.from(view.times.slice(firstRow, lastRow + 1));
    const points = times.map((time) => lerp(start, end, (time - times[0]) / (times.at(-1) - times[0])).slice(0, 2));
    return { ...inView, kind: "move", joints: [joint], points };
  }
  const [idFirst, idLast] = selectedFrames(editor, views[0]); // IDs change in all cameras, by the first one's frames.
  const onwards = person && { person, first_frame: idFirst, last_frame: range ? idLast : null };
  const other = Number($("#other").value);
  const edits = {
    hide: ofJoints("hide", joint && [joint]),
    "swap-legs": ofJoints("swap", track?.limbs.legs.length && track.limbs.legs),
    "swap-arms": ofJoints("swap", track?.limbs.arms.length && track.limbs.arms),
    "swap-body": ofJoints("swap", []),
    "swap-joint": ofJoints("swap", /^(left|right)_/.test(joint) && [joint]),
    split: onwards && { ...onwards, kind: "split" },
    remove: onwards && { ...onwards, kind: "remove", last_frame: idLast },
    join: person && other && { kind: "join", person, other },
    exchange: onwards && other && { ...onwards, kind: "exchange", other },
    undo: editor.keypoints.edits.length && "undo",
    redo: editor.keypoints.undone && "redo",
  };
  const actions = Object.entries(edits).map(([id, edit]) => [id, edit ? () => edit : null]);
  return { ...Object.fromEntries(actions), interpolate: start && end && lastRow - firstRow > 1 ? interpolate : null };
}

function describeEdit({ kind, person, other, joints, first_frame: first, last_frame: last, view }, views) {
  const limbs = joints.some((joint) => joint.endsWith("knee")) ? "Legs" : "Arms";
  const subject = joints.length > 1 ? limbs : joints.length ? jointLabel(joints[0]) : "Sides";
  const action = {
    move: `${subject} moved`,
    hide: `${subject} marked unseen`,
    swap: `${subject} swapped`,
    join: `Joined with person ${other}`,
    split: `Split off as person ${other}`,
    exchange: `Exchanged with person ${other}`,
    remove: "Removed",
  }[kind];
  const isOpen = last === null && ID_EDITS.includes(kind);
  const span = isOpen ? `from frame ${first}` : (last ?? first) === first ? `frame ${first}` : `frames ${first}–${last}`;
  const where = [`person ${person}`, first !== null && span, view && views[view - 1].name].filter(Boolean);
  return [action, element("br"), element("span", { className: "hint" }, where.join(", "))];
}

function showHistory({ keypoints: { edits }, views }) {
  $("#history").hidden = !edits.length;
  renderChildren($("#history ol"), edits, () =>
    edits.toReversed().map((edit) => {
      const view = views[(edit.view ?? 1) - 1];
      const time = view.times[rowNear(view.frames, edit.first_frame ?? 0)];
      const seek = element("button", { className: "seek" }, formatTime(time, 2));
      seek.dataset.time = time;
      return element("li", {}, seek, element("span", {}, ...describeEdit(edit, views)));
    }),
  );
}

function showChoices(select, options) {
  const chosen = select.value;
  renderChildren(select, options, () => options.map(([label, value]) => new Option(label, value, false, value === chosen)));
}

export function showTools(editor) {
  const { person, joint, range, track, view } = editor;
  const joints = (track ?? editor.pane.tracks[0])?.joints.filter(hasHandle) ?? [];
  showChoices($("#joint"), [["None", ""], ...joints.map((name) => [jointLabel(name), name])]);
  $("#joint").value = joint ?? "";
  const others = editor.keypoints.ids.filter((id) => id !== person).map((id) => [`Person ${id}`, String(id)]);
  showChoices($("#other"), others);
  $("#with-other").hidden = !others.length;
  const [first, last] = selectedFrames(editor, view);
  const isMissing = joint && !pointIn(track, selectedFrames({ clock: editor.clock }, view)[0], joint);
  setText("#range", range ? `Frames ${first} to ${last}` : `Frame ${first} only`);
  setText("#split", range ? "Split off" : "Split off from here");
  setText("#exchange", range ? "Exchange" : "Exchange from here");
  setText("#person", person ? `Person ${person}` : "Select a person");
  setText("#joint-hint", isMissing ? "Click to place it; with Shift if near another." : "Drag a keypoint to move it in this frame.");
  for (const [id, action] of Object.entries(availableEdits(editor))) $(`#${id}`).disabled = !action;
  $("#range-clear").disabled = !range;
  showHistory(editor);
}

export function connectTools(editor) {
  for (const id of Object.keys(availableEdits(editor))) {
    $(`#${id}`).addEventListener("click", () => {
      editor.clock.pause();
      editor.send(availableEdits(editor)[id]());
      if (id === "hide") editor.update({ joint: null }); // Otherwise the next click would place it again.
    });
  }
  const { clock } = editor;
  const end = clock.times.length - 1;
  const select = (first, last) => editor.update({ range: [first, last] });
  $("#range-start").onclick = () => select(clock.row, editor.range?.[1] >= clock.row ? editor.range[1] : end);
  $("#range-end").onclick = () => select(editor.range?.[0] <= clock.row ? editor.range[0] : 0, clock.row);
  $("#range-clear").onclick = () => editor.update({ range: null });
  $("#joint").onchange = ({ target }) => editor.update({ joint: target.value || null });

  const plainKeys = { i: "range-start", o: "range-end", escape: "range-clear", delete: "hide", backspace: "hide" };
  addEventListener("keydown", (event) => {
    const [key, isCommand] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    const id = isCommand ? { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key] : plainKeys[key];
    if (!id || event.altKey) return;
    event.preventDefault();
    $(`#${id}`).click();
  });
}
