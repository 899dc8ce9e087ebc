# Merges over the bundle, on this machine only. A pipeline needs Databricks, so a command stands in.
resources:
  jobs:
    orders:
      tasks:
        - task_key: refresh
          command_task:
            command: [cat, "${resources.volumes.reports.volume_path}/totals.csv"]
      landfall:
        include: ["*.csv"]
