principals:
  producer: {}
  analyst: {}
  etl: {}
catalogs:
  main:
    grants:
      - {principal: account users, privileges: [USE CATALOG, USE SCHEMA]}
    schemas:
      landing:
        volumes:
          orders:
            grants:
              - {principal: producer, privileges: [READ VOLUME, WRITE VOLUME]}
              - {principal: analyst, privileges: [READ VOLUME]}
              - {principal: etl, privileges: [READ VOLUME]}
