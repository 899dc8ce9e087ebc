principals:
  producer: {os_users: [1001]}
  etl@example.com: {}
  root: {os_users: [root]}
groups:
  ingest: [producer, etl@example.com]
  staff: [ingest, root]
admins: [root]
catalogs:
  main:
    owner: root
    grants:
      - {principal: staff, privileges: [USE CATALOG, use_schema, BROWSE]}
    schemas:
      landing:
        grants: [{principal: account users, privileges: [MANAGE]}]
        volumes:
          orders:
            owner: ingest
            strict: true
            require_close: yes
            temporary_names: ["*.part", staging/]
            grants:
              - {principal: root, privileges: [ALL PRIVILEGES]}
notification_destinations:
  oncall: {url: "http://127.0.0.1:8080/hook", secret_env: ONCALL_SECRET}
  team: {url_env: SLACK_URL, format: slack}
