# The RGB-D node's usual parameters, at their defaults. Copy this file and pass it as params_file.
# docs/settings.md lists them all.
/**:
  ros__parameters:
    format_version: 1
    model: rgbd
    device: auto
    max_uncertainty: 0.1  # depth is NaN where the expected relative error is higher
    max_hole_fraction: 0.12  # wider holes stay NaN
    depth_encoding: 32FC1  # or 16UC1, in millimetres
    output_size: depth  # or color, for outputs as large as the colour image
    fixed_frame: ""  # where memory takes its poses from: odom if TF has that
    memory_s: 1.0  # how long earlier measurements are kept; 0 turns memory off
    depth_unit_m: 0.001  # of 16-bit input; 0.00025 for an L515
    sync_tolerance_s: 0.035  # 0 pairs equal stamps only
