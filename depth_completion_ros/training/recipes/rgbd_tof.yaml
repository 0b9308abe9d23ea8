# The shipped `rgbd` model's last stage, which added time-of-flight cameras.
extends: rgbd_final
start: runs/rgbd_final/weights.safetensors
seed: 4
steps: 5000
precision: float32
compile: false
