"""Identity over time.

Entry points:
    roi_tracker.RoiTracker: tracks by ROIs that each pose predicts for the next frame, as BlazePose does.
    box_tracker.BoxTracker: tracks by a detector's bounding boxes.
    two_pass.TwoPassTracker: runs a top-down model along another tracker's tracklets.
    linking.link_tracklets: joins the tracklets of any of those into people, by motion and appearance.
    online.OnlineTracker: tracks one person in live video.
    keypoint_tracker.assign_track_ids: tracks the poses of a keypoint file that has no IDs.
"""
