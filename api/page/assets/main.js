// Chooses the view by the URL, and draws it again every second while it can be seen.

import { ask, Refusal, signIn, signOut } from "./daemon.js";
import { html, morph } from "./dom.js";
import { badge, card, choices, sentence } from "./parts.js";
import { linkWith, readPlace } from "./place.js";
import { viewDenials, viewVolumes } from "./view-access.js";
import { viewJob, viewJobs } from "./view-jobs.js";
import { viewRun } from "./view-run.js";
import { dateTime } from "./words.js";

const REFRESH_MS = 1000;

// What a path looks like, its view, and the tab that it is under.
const VIEWS = [
  [/^jobs$/, viewJobs, "Jobs"],
  [/^job\/(\d+)$/, viewJob, "Jobs"],
  [/^(?:job\/\d+\/)?run\/(\d+)$/, viewRun, "Jobs"],
  [/^volumes$/, viewVolumes, "Volumes"],
  [/^denials$/, viewDenials, "Denials"],
];

function banner(status, tab) {
  const tabs = ["Jobs", "Volumes", "Denials"].map((t) => [t, `#${t.toLowerCase()}`, t === tab]);
  return html(
    "header",
    { class: "banner" },
    html("strong", {}, html("img", { src: "/page/icon.svg", alt: "" }), "Landfall"),
    status && [
      choices("Sections", tabs),
      html("time", {}, `${dateTime(status.now)} UTC`),
      status.clock === "manual" && badge("manual clock", "doubtful"),
      html("span", { class: "viewer" }, status.principal ?? "the daemon's user"),
      html("a", { href: "#sign-out" }, "Sign out"),
    ],
  );
}

function refusalCard(refusal) {
  if (refusal.status !== 401) return card("Nothing to show", html("p", {}, refusal.message));
  return card(
    "Sign in",
    refusal.message && html("p", {}, sentence(refusal.message)),
    html(
      "p",
      {},
      sentence("Run `landfall ui` beside the daemon, and open the link that it prints."),
    ),
  );
}

async function build(place) {
  const [pattern, view, tab] = VIEWS.find(([each]) => each.test(place.path)) ?? [];
  let status;
  let contents;

  try {
    status = await ask("status");
    if (!view) throw new Refusal(404, "There is no such page.");
    contents = await view(place, ...place.path.match(pattern).slice(1));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    contents = refusalCard(signInRefusal ?? error);
  }
  return html("div", { id: "page" }, banner(status, tab), html("main", {}, contents));
}

let signInRefusal;
let newestRefresh = 0;
let timer;

async function refresh() {
  const mine = ++newestRefresh;
  const page = document.getElementById("page");
  const started = performance.now();

  clearTimeout(timer);
  try {
    const wanted = await build(readPlace());
    if (mine === newestRefresh) morph(page, wanted);
  } catch (error) {
    console.warn(error);
    if (mine === newestRefresh) page.classList.add("stale");
  }

  // A busy daemon is asked less often.
  const pause = Math.max(REFRESH_MS, 4 * (performance.now() - started));
  if (mine === newestRefresh && !document.hidden) timer = setTimeout(refresh, pause);
}

// The code is in the fragment, which no server or log sees, and it leaves the history at once.
async function arrive() {
  const { path } = readPlace();

  signInRefusal = undefined;
  if (path.startsWith("sign-")) {
    history.replaceState(null, "", "#jobs");
    try {
      await (path === "sign-out" ? signOut() : signIn(path.slice("sign-in/".length)));
    } catch (error) {
      if (error instanceof Refusal) signInRefusal = error;
    }
  }
  await refresh();
}

addEventListener("hashchange", arrive);
addEventListener("storage", refresh);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("input", ({ target }) => {
  const changes = { filter: target.value || undefined, page: undefined };
  history.replaceState(null, "", linkWith(readPlace(), changes));
  refresh();
});
arrive();
