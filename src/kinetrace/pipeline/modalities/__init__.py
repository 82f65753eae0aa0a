"""What a capture can use besides keypoints, if the user asks for it: depth images (`depth`), or IMUs alone (`imus`)."""
