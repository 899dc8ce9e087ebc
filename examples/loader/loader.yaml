trigger:
  file_arrival:
    url: /Volumes/main/landing/orders/
landfall:
  include: ["**/*.csv"]
  fire_on_overwrite: true
parameters:
  - {name: database, default: orders.db}
tasks:
  - task_key: load
    max_retries: 2
    command_task:
      command: [python3, load.py, "{{job.parameters.database}}"]
