"""What a capture can use besides keypoints, if the user asks: depth images, BlazePose's own 3D, or IMUs alone."""
