#pragma once

/* A job's settings as the Jobs API returns them. */

#include "landfall/util/document.h"

/* Numbers that came as text become numbers, and parameters become text. */
json_t *setting_to_json(const Value *value);

/* The same for every setting, known or not, but the permissions, and with Databricks' defaults. */
json_t *settings_to_json(const Value *settings);
