// Where the viewer is. All of it is in the URL, so every view can be linked to and gone back to.

export function readPlace() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "jobs", settings: Object.fromEntries(new URLSearchParams(query)) };
}

// The same view with other settings. One that is undefined is dropped.
export function linkWith(place, changes) {
  const settings = Object.entries({ ...place.settings, ...changes });
  const query = String(new URLSearchParams(settings.filter(([, value]) => value !== undefined)));
  return `#${place.path}${query && "?"}${query}`;
}

export function linkToRun(run) {
  return `#job/${run.job_id}/run/${run.run_id}`;
}
