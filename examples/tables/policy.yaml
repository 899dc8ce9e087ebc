principals:
  producer: {}
  etl: {}
  analyst: {}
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
              - {principal: etl, privileges: [READ VOLUME]}
      sales:
        volumes:
          tables:
            grants:
              - {principal: etl, privileges: [READ VOLUME, WRITE VOLUME]}
              - {principal: analyst, privileges: [READ VOLUME]}
        tables:
          orders:
            storage_location: /Volumes/main/sales/tables/orders
            grants:
              - {principal: analyst, privileges: [SELECT]}
