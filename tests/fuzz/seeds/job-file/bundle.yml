resources:
  jobs:
    orders:
      name: Load orders
      run_as: {user_name: etl}
      max_concurrent_runs: 2
      queue: {enabled: false}
      parameters: [{name: source, default: "{{job.trigger.file_arrival.location}}"}]
      trigger:
        pause_status: PAUSED
        file_arrival: {url: /Volumes/main/landing/orders/, wait_after_last_change_seconds: 60}
      landfall:
        include: ["**/*.{csv,json}"]
        exclude: ["archive/**"]
        fire_on_overwrite: true
        cooldown_from: trigger
        max_wait_seconds: 3600
      tasks:
        - task_key: report
          depends_on: [{task_key: load}]
          notebook_task: {notebook_path: /Workspace/report}
        - task_key: load
          command_task: {command: [./load.sh, "{{job.parameters.source}}"], env: {RUN: "{{job.run_id}}"}}
