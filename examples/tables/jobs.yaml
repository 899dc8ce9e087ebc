resources:
  jobs:
    append:
      run_as: {user_name: etl}
      trigger:
        file_arrival: {url: /Volumes/main/landing/orders/}
      tasks:
        - task_key: append
          spark_python_task:
            python_file: append.py
            parameters: [/Volumes/main/sales/tables/orders]
    report:
      run_as: {user_name: analyst}
      trigger:
        table_update: {table_names: [main.sales.orders]}
      tasks:
        - task_key: report
          spark_python_task:
            python_file: report.py
            parameters:
              - /Volumes/main/sales/tables/orders
              - "{{job.trigger.table_update.version}}"
