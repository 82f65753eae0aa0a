"""kinetrace's own result files.

`capture_npz` stores and loads a whole capture, and `validation` checks a loaded one. `csv_writer` and `csv_reader`
handle the keypoint, joint, angle and measure tables. `summary_csv` writes a batch's summary, and `overlay` renders the
skeletons on the source video.
"""
