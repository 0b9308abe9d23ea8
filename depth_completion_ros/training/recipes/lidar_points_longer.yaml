# The shipped `lidar_points` model's last stage: new scenes, in larger batches.
extends: lidar_points
start: runs/lidar_points/weights.safetensors
seed: 1
steps: 20000
batch: 8
learning_rate: 0.0014
warm_up_steps: 300
decay_share: 0.9
data: {outdoor_share: 0.5}
