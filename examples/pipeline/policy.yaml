principals:
  shop: {}
  etl: {}
  analyst: {}
catalogs:
  retail:
    grants:
      - {principal: account users, privileges: [USE CATALOG, USE SCHEMA]}
    schemas:
      sales:
        volumes:
          landing:
            grants:
              - {principal: shop, privileges: [READ VOLUME, WRITE VOLUME]}
              - {principal: etl, privileges: [READ VOLUME]}
          reports:
            grants:
              - {principal: etl, privileges: [READ VOLUME, WRITE VOLUME]}
              - {principal: analyst, privileges: [READ VOLUME]}
