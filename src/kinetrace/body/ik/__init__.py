"""Inverse kinematics: finds the skeleton's pose that best explains a set of observations.

The entry points are `fit.fit_body` for any observations, `fit.fit_motion` for measured joint positions, and
`imu_fit.ImuFit`, which adds IMUs to a `camera_fit.BodyFit`. In reading order:

- `observations`: residuals and their weights, linearised into `NormalEquations`.
- `solver`: forward kinematics, Jacobians, joint limits and the damped Gauss-Newton iteration.
- `articulated`: the linear solve of one step, along the kinematic tree.
- `initial_pose`: the analytic first guess.
- `smoothing`, `foot_contacts`: temporal smoothing, and the removal of foot sliding.
"""
