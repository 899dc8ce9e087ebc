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
