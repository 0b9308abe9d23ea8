# The LiDAR node's usual parameters, at their defaults. Copy this file and pass it as params_file.
# docs/settings.md lists them all.
/**:
  ros__parameters:
    format_version: 1
    model: lidar
    device: auto
    max_uncertainty: 0.1  # depth is NaN where the expected relative error is higher
    depth_encoding: 32FC1  # or 16UC1, in millimetres
    fixed_frame: ""  # odom de-skews the sweeps of a moving robot, if its driver does not
    memory_s: 1.0  # how long earlier measurements are kept; 0 turns memory off

    use_camera_info: false  # the launch argument camera_info turns this on
    image_geometry: auto  # raw, to overlay an image that is not rectified

    # The virtual camera, used without camera_info.
    virtual_yaw_deg: 0.0
    virtual_pitch_deg: 0.0
    virtual_fov_deg: 90.0
    virtual_width: 960
    virtual_height: 0  # fits the scan
