"""Short ways to make Unity Catalog's calls through the real SDK."""

import pytest

from . import files, sdk

UC = "/api/2.1/unity-catalog"


def governed(**volumes):
    """files.policy(), with `me` as its admin."""
    return {**files.policy(**volumes), "admins": ["me"]}


def refused(exception, match=None):
    return pytest.raises(getattr(sdk.module("errors"), exception), match=match)


def make_volume(w, full_name, url=None, **fields):
    kinds = sdk.module("service.catalog").VolumeType
    return w.volumes.create(*full_name.split("."), kinds.EXTERNAL if url else kinds.MANAGED,
                            storage_location=url, **fields)


def change_grants(w, kind, name, principal, add=(), remove=()):
    """Returns all grants afterwards, as grants() does."""
    types = sdk.module("service.catalog")
    change = types.PermissionsChange(principal=principal, add=[types.Privilege(p) for p in add],
                                     remove=[types.Privilege(p) for p in remove])
    return _by_principal(w.grants.update(kind, name, changes=[change]))


def grant(w, kind, name, principal, *privileges):
    return change_grants(w, kind, name, principal, add=privileges)


def revoke(w, kind, name, principal, *privileges):
    return change_grants(w, kind, name, principal, remove=privileges)


def grants(w, kind, name, **options):
    """{principal: {privilege}}"""
    return _by_principal(w.grants.get(kind, name, **options))


def _by_principal(reply):
    return {one.principal: {privilege.value for privilege in one.privileges}
            for one in reply.privilege_assignments or []}


def names(objects):
    return [one.name for one in objects]
