// Conveniences only: every page works without this.

const MAX_FORM_BYTES = 4 * 1024 * 1024;
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

function sayHowLongAgo(time) {
  const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
  const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? [];
  time.title ||= time.textContent;
  if (seconds > 30 * 86400) {
    time.textContent = time.dateTime.slice(0, 10);
  } else {
    time.textContent = unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit) : "just now";
  }
}

function updateTimes() {
  document.querySelectorAll("time:not(.exact time)").forEach(sayHowLongAgo);
}

function goToError(field) {
  const { line, column } = field.dataset;
  if (line) {
    const lines = field.value.split("\n");
    const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")];
    const at = before.join("\n").length;
    field.setSelectionRange(at, at + 1);
  }
  field.focus();
}

// The server would refuse the whole form, and what was typed into it would be lost.
function checkSize(form) {
  const inputs = [...form.querySelectorAll("input[type=file]")].filter((input) => input.files.length > 0);
  const bytes = inputs.flatMap((input) => [...input.files]).reduce((sum, file) => sum + file.size, 0);
  inputs[0]?.setCustomValidity(bytes > MAX_FORM_BYTES ? "The files are larger than the limit of 4 MiB." : "");
  return inputs[0]?.reportValidity() ?? true;
}

function release() {
  for (const button of document.querySelectorAll("[aria-busy]")) button.removeAttribute("aria-busy");
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.querySelector("[aria-busy]") || !checkSize(form)) {
    event.preventDefault();
    return;
  }
  event.submitter?.setAttribute("aria-busy", "true");
  // A page is not told when its user stops the request.
  setTimeout(release, 15000);
});

document.addEventListener("change", ({ target }) => {
  const hint = target.selectedOptions?.[0]?.dataset.hint;
  if (hint) document.getElementById(`${target.id}-hint`).textContent = hint;
});

window.addEventListener("pageshow", release);
updateTimes();
setInterval(updateTimes, 30000);
for (const current of document.querySelectorAll("nav > [aria-current]")) {
  const row = current.parentElement;
  row.scrollLeft = current.offsetLeft - (row.clientWidth - current.clientWidth) / 2;
}
// Some browsers bring a field back after Back only if its value has been set.
for (const seen of document.querySelectorAll("input[hidden]")) seen.value = seen.value.trim();
const wrong = document.querySelector("[aria-invalid]");
if (wrong) goToError(wrong);
