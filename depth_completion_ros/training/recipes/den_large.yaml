# The second stage of the shipped `den` model: larger crops, and so larger holes.
extends: den
start: runs/den/weights.safetensors
seed: 1
steps: 3600
batch: 3
crop: [128, 160]
learning_rate: 0.0016
decay_share: 0.65
loss: {side_share: 0.2}
