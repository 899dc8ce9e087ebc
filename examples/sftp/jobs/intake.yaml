resources:
  jobs:
    acme:
      run_as: {user_name: intake}
      trigger:
        file_arrival: {url: /Volumes/vendors/acme/drop/}
      tasks: &tasks
        - task_key: checksum
          command_task: {command: [./checksum.py]}
    globex:
      run_as: {user_name: intake}
      trigger:
        file_arrival: {url: /Volumes/vendors/globex/drop/}
      tasks: *tasks
