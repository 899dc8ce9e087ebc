run_as: {user_name: etl}
trigger:
  file_arrival:
    url: /Volumes/main/landing/orders/
    wait_after_last_change_seconds: 60
    min_time_between_triggers_seconds: 900
tasks:
  - task_key: load
    command_task: {command: [./load.sh]}
