# Every parameter of both nodes.
/siunet:
  ros__parameters:
    model: lidar
    device: auto
    engine: auto
    threads: 0
    max_uncertainty: 0.1
    max_hole_fraction: 0.08
    contour_threshold: 0.25
    format_version: 1
    autostart: true
    input_reliability: auto
    depth_encoding: 32FC1
    image_geometry: auto
    max_wait_s: 0.3
    use_camera_info: false
    camera_frame: ""
    camera_axes: auto
    fixed_frame: ""
    deskew: true
    min_range_m: 0.05
    max_range_m: 1000.0
    base_frame: base_link
    virtual_yaw_deg: 0.0
    virtual_pitch_deg: 0.0
    virtual_fov_deg: 90.0
    virtual_width: 320
    virtual_height: 0
/den:
  ros__parameters:
    model: rgbd
    device: auto
    engine: auto
    threads: 0
    max_uncertainty: 0.1
    max_hole_fraction: 0.08
    contour_threshold: 0.25
    format_version: 1
    autostart: true
    input_reliability: auto
    depth_encoding: 32FC1
    image_geometry: auto
    max_wait_s: 0.3
    use_color: true
    depth_unit_m: 0.001
    sync_tolerance_s: 0.035
