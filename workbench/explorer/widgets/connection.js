// Both notices are always in the page, and style.css shows the one that applies.

const PATIENCE_MS = 1500;
const NOTICES = `
  <p class="wb-busy" role="status">The kernel has not answered: it is running a cell, or has been
    shut down. If a cell is in <code>explorer.wait()</code>, interrupt it to stop the run.</p>
  <p class="wb-gone" role="status">This explorer is no longer live, and shows what it last knew:
    its kernel has ended or restarted. Run its cell again.</p>`;

function render({ model, el }) {
  el.classList.add("wb");
  el.innerHTML = NOTICES;
  let timer;
  const ping = (event) => {
    if (timer || !event.target.closest?.(".wb-explorer")?.contains(el)) return;
    if (event.type === "click" && !event.target.closest("button, [data-action]")) return;
    timer = setTimeout(() => el.classList.add("wb-unheard"), PATIENCE_MS);
    model.send({});
  };
  model.on("msg:custom", () => {
    timer = clearTimeout(timer);
    el.classList.remove("wb-unheard");
  });
  const listening = new AbortController();
  for (const type of ["click", "change"]) {
    window.addEventListener(type, ping, { capture: true, signal: listening.signal });
  }
  return () => listening.abort();
}

export default { render };
