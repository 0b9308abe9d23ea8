# The second stage of the shipped `lidar` model: larger batches, and less of what `lidar_points` takes over.
extends: lidar
start: runs/lidar/weights.safetensors
seed: 5
steps: 8000
batch: 8
learning_rate: 0.0009
data: {outdoor_share: 0.85}
augmentation: {dropout_chance: 0.2, dropout_max: 0.92}
