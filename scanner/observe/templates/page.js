// Keeps the page up to date. A reload would strand the browser on its error page when the daemon
// restarts, and would lose the reader's place.
const live = document.getElementById("live"), silent = document.getElementById("silent");
let readAt = Date.now() - 1000 * live.dataset.age;

// The age goes on growing while the daemon says nothing. Its words are those of `wording.age`.
function showAge() {
  const seconds = Math.max(Date.now() - readAt, 0) / 1000;
  const units = [["d", 86400], ["h", 3600], ["m", 60]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  const words = Math.round(seconds / length) + unit;
  for (const age of document.querySelectorAll(".age")) {
    if (age.textContent !== words) age.textContent = words;
  }
}

// What is being read stays where it is on the screen. At the very top, news pushes the rest down.
function keepingPlace(change) {
  const top = element => element.getBoundingClientRect().top;
  const inView = element => element?.offsetParent && !element.closest(".outage")
    && !element.matches("details:not([open]) > :not(summary), details:not([open]) > :not(summary) *")
    && top(element) >= 0 && top(element) < innerHeight;
  const candidates = [
    getSelection().anchorNode?.parentElement, document.activeElement,
    ...live.querySelectorAll("h2, h3, h4, p, b, code, summary"),
  ];
  const marks = scrollY ? candidates.filter(inView).map(element => [element, top(element)]) : [];
  change();
  const [element, before] = marks.find(([element]) => element.isConnected) ?? [];
  if (element && top(element) !== before) scrollBy(0, top(element) - before);
}

async function fetchLive() {
  try {
    const options = {headers: {"Scanner-Refresh": "1"}, signal: AbortSignal.timeout(4000)};
    const text = await (await fetch(location.href, options)).text();
    return new DOMParser().parseFromString(text, "text/html").getElementById("live");
  } catch {
    return null;
  }
}

async function refresh() {
  try {
    if (document.hidden) return;
    const fresh = await fetchLive();
    keepingPlace(() => {
      silent.hidden = Boolean(fresh);
      if (fresh) {
        readAt = Date.now() - 1000 * fresh.dataset.age;
        patch(live, fresh);
      } else {
        live.classList.add("old");
      }
      showAge();
    });
  } finally {
    setTimeout(refresh, 1000);
  }
}

// The newer clipboard API is missing on plain HTTP, except at localhost.
live.addEventListener("click", event => {
  const button = event.target.closest(".copyable button");
  if (!button) return;
  getSelection().selectAllChildren(button.previousElementSibling);
  if (!document.execCommand("copy")) return;
  button.dataset.copied = "";
  setTimeout(() => delete button.dataset.copied, 2000);
});

document.documentElement.classList.add("scripted");
setInterval(showAge, 1000);
setTimeout(refresh, 1000);
