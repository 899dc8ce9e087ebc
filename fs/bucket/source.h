#pragma once

/* An external location in S3, as a Source. It follows the volumes in it through their Buckets. */

#include "landfall/locations.h"
#include "landfall/volumes.h"
#include "outside/source.h"

/* Contacts nobody. */
Source *bucket_source_new(Volumes *volumes, const Location *location);
