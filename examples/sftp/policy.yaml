# Each vendor is an OS user with a schema of the same name, to which sshd confines it.
principals:
  acme: {os_users: [acme]}
  globex: {os_users: [globex]}
  intake: {}
  operator: {os_users: [root]}
admins: [operator]
catalogs:
  vendors:
    grants:
      - {principal: account users, privileges: [USE CATALOG]}
      - {principal: intake, privileges: [USE SCHEMA, READ VOLUME]}
    schemas:
      acme:
        grants:
          - {principal: acme, privileges: [USE SCHEMA, READ VOLUME, WRITE VOLUME]}
        volumes:
          # When the line drops, sshd exits without closing the file, so half an upload is no file.
          drop: {require_close: true}
      globex:
        grants:
          - {principal: globex, privileges: [USE SCHEMA, READ VOLUME, WRITE VOLUME]}
        volumes:
          drop: {require_close: true}
