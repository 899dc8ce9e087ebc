/* There are no clusters, but code that defines a job asks what kinds there are. */

#include "routes.h"

static int route_list_spark_versions(Request *request, GError **error) {
    return request_reply(request,
                         json_pack("{s[{ss ss} {ss ss}]}", "versions", "key", "15.4.x-scala2.12",
                                   "name", "15.4 LTS (includes Apache Spark 3.5.0, Scala 2.12)",
                                   "key", "16.4.x-scala2.12", "name",
                                   "16.4 LTS (includes Apache Spark 3.5.2, Scala 2.12)"));
}

static int route_list_node_types(Request *request, GError **error) {
    return request_reply(request,
                         json_pack("{s[{ss ss ss ss si sf si sb s{ss si si}}]}", "node_types",
                                   "node_type_id", "local", "instance_type_id", "local",
                                   "description", "This machine", "category", "General Purpose",
                                   "memory_mb", 16384, "num_cores", 4.0, "num_gpus", 0,
                                   "is_deprecated", false, "node_instance_type", "instance_type_id",
                                   "local", "local_disks", 1, "local_disk_size_gb", 100));
}

const Route clusters_routes[] = {
    {"GET", "/api/{version=2.0|2.1}/clusters/spark-versions", route_list_spark_versions},
    {"GET", "/api/{version=2.0|2.1}/clusters/list-node-types", route_list_node_types},
    {0},
};
