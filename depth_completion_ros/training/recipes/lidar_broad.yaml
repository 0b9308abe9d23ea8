# The shipped `lidar` model's last stage: forests, yards and halls too.
extends: lidar
start: runs/lidar/weights.safetensors
seed: 3
steps: 20000
learning_rate: 0.0009
decay_share: 0.9
data: {outdoor_share: 0.72, off_road_share: 0.4, scenes: 4000}
