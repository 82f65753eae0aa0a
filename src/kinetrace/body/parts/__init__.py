"""The hands and the head in 3D, from their keypoints.

`hands.attach_hands` and `head.attach_face` measure their angles and turn the body's segments to match.
`hands.hand_motion` gives the fingers' joints in metres.
"""
