bundle: {target: dev}
variables:
  a_dev: {value: {list: [x, "${var.b}"], own: "${var.a_dev.list[0]}"}}
  b: {value: "${resources.jobs.j.name}-${HOME}"}
resources:
  jobs:
    j: {name: n, whole: "${var.a_${bundle.target}}", part: "/${var.a_dev.list[1]}/${var.c}"}
