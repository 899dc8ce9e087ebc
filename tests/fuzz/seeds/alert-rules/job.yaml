webhook_notifications: {on_start: [{id: 007}], on_failure: [{id: oncall}, True, 1e3]}
notification_settings: {no_alert_for_skipped_runs: true}
health: {rules: [{metric: RUN_DURATION_SECONDS, op: GREATER_THAN, value: 60}]}
tasks:
  - task_key: each
    for_each_task: {task: {task_key: one, webhook_notifications: {on_success: [{id: team}]}}}
landfall: {slo: {arrival_every_seconds: 5, success_within_seconds: "6", notify: [oncall]}}
