# wandb sweep --project glamor docs/examples/sweep.yaml
command: ["${env}", "${interpreter}", -m, glamor, train, gridworld, "${args}"]
method: random
run_cap: 12
metric:
  name: success/final
  goal: maximize
early_terminate:  # compares trials at their 3rd and 9th evaluations
  type: hyperband
  min_iter: 3
  eta: 3
parameters:
  optimiser.learning_rate:
    values: [0.0003, 0.001, 0.003]
  loop.replay_ratio:
    values: [2, 8]
  seed:
    values: [0, 1, 2]
