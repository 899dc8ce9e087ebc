# A Databricks job, with nothing of Landfall's in it.
name: sales
run_as: {user_name: etl}
trigger:
  file_arrival:
    url: /Volumes/retail/sales/landing/
    wait_after_last_change_seconds: 60
    min_time_between_triggers_seconds: 900
tasks:
  - task_key: check
    spark_python_task: {python_file: src/sales.py, parameters: [check]}
  - task_key: report
    depends_on: [{task_key: check}]
    spark_python_task: {python_file: src/sales.py, parameters: [report]}
