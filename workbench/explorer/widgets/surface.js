// Shows HTML that Python made, reports clicks on [data-action], and saves files that Python sends.

function render({ model, el }) {
  el.classList.add("wb");
  const draw = () => {
    const focused = el.contains(document.activeElement) && document.activeElement.dataset.focus;
    const scrolled = [...el.querySelectorAll(".wb-scroll")].map((box) => box.scrollTop);
    el.innerHTML = model.get("html");
    el.querySelectorAll(".wb-scroll").forEach((box, i) => (box.scrollTop = scrolled[i] ?? 0));
    if (focused) el.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus();
  };
  const act = (event) => {
    const target = event.target.closest("[data-action]");
    if (target) model.send({ action: target.dataset.action });
  };
  el.addEventListener("click", act);
  el.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("tr")) {
      event.stopPropagation();
      act(event);
    }
  });
  model.on("change:html", draw);
  draw();
}

// Once for the model, however many views it has.
function initialize({ model }) {
  model.on("msg:custom", ({ name }, buffers) => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(buffers, { type: "text/csv" }));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}

export default { initialize, render };
