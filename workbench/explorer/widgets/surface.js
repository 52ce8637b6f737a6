// Shows HTML that Python made, reports clicks on [data-action], and saves files that Python sends.

const NEIGHBOURS = {
  tr: { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" },
  "[role=tab]": { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" },
};

// Keeps what the user has focused, opened and scrolled to.
function redraw(el, html) {
  const all = (selector) => [...el.querySelectorAll(selector)];
  const identity = (details) => details.closest("tr").textContent;
  const focused = el.contains(document.activeElement) && document.activeElement;
  const opened = all("details[open]").map(identity);
  const scrolled = all(".wb-scroll").map((box) => [box.scrollLeft, box.scrollTop]);
  el.innerHTML = html;
  all("details").forEach((details) => (details.open = opened.includes(identity(details))));
  all(".wb-scroll").forEach((box, i) => box.scrollTo(...(scrolled[i] ?? [0, 0])));
  if (!focused) return;
  const successor = el.querySelector(`[data-focus="${CSS.escape(focused.dataset.focus)}"]`);
  successor ? successor.focus() : holdFocus(el);
}

// For what cannot have the focus itself, or has gone. The next key would otherwise edit the notebook.
function holdFocus(el) {
  el.tabIndex = -1;
  el.focus({ preventScroll: true });
  el.addEventListener("blur", () => el.removeAttribute("tabindex"), { once: true });
}

function moveByKey(event) {
  const [, moves] = Object.entries(NEIGHBOURS).find(([kind]) => event.target.matches(kind)) ?? [];
  const stays = ["Enter", " "].includes(event.key) && !event.shiftKey && !event.ctrlKey;
  if (!moves || !(stays || event.key in moves)) return;
  event.preventDefault();
  event.stopPropagation();
  const target = stays ? event.target : event.target[moves[event.key]];
  target?.focus();
  target?.click();
}

// JupyterLab takes a plain key, such as m, for a command on the cell, unless this attribute is set.
function keepKey(event) {
  const { ctrlKey, metaKey, shiftKey, key } = event;
  const isForLab = ctrlKey || metaKey || key === "Escape" || (shiftKey && key === "Enter");
  if (event.target.closest?.(".wb-explorer, .wb")) {
    event.target.toggleAttribute("data-lm-suppress-shortcuts", !isForLab);
  }
}

function render({ model, el }) {
  el.classList.add("wb");
  el.addEventListener("click", (event) => {
    const target = event.target.closest("[data-action]");
    if (!target) return;
    if (!el.contains(document.activeElement)) holdFocus(el);
    model.send({ action: target.dataset.action });
  });
  el.addEventListener("keydown", moveByKey);
  const draw = () => redraw(el, model.get("html"));
  model.on("change:html", draw);
  draw();
}

// Once for the model, however many views it has.
function initialize({ model }) {
  window.addEventListener("keydown", keepKey, { capture: true });
  model.on("msg:custom", ({ name }, buffers) => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(buffers, { type: "text/csv" }));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}

export default { initialize, render };
