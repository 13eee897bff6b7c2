// Carries out a button's action, after asking if it cannot be undone.

import { token } from "./token.js";

const PATIENCE = 10000;
const dialog = document.getElementById("question");

// Resolves to whether the person agreed. With no `answer` it only tells them something.
function ask(title, subject, words, answer) {
  const [heading, about, body] = dialog.querySelectorAll("h2, p");
  const [decline, agree] = dialog.querySelectorAll("button");
  [heading.textContent, about.textContent, body.textContent] = [title, subject, words];
  [agree.hidden, agree.textContent, decline.textContent] = [!answer, answer, answer ? "Leave it" : "Close"];
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

dialog.addEventListener("click", ({ target }) => target.matches("button") && dialog.close(target.value));

export const stopAsking = () => dialog.close("");

// Resolves to what came of it, if it was done.
export async function act(button, tenant) {
  // A refresh may give the button another meaning while the question is open.
  const [{ act: query, subject, warning }, title] = [{ ...button.dataset }, button.textContent];
  if (warning && !(await ask(`${title}?`, subject, warning, title))) return undefined;
  let problem = "The console did not answer, so it may or may not have been done.";
  try {
    const response = await fetch(`console/act${query}&${new URLSearchParams({ tenant })}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token()}` },
      signal: AbortSignal.timeout(PATIENCE),
    });
    if (response.ok) return await response.text();
    if (response.headers.get("content-type")?.startsWith("text/plain")) problem = await response.text();
  } catch {
    // The problem is told below.
  }
  await ask(title, subject, problem);
  return undefined;
}
