import { byId, explained, post, say } from "./common.js";

document.forms[0].addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const { role } = await post("/api/session", { secret: byId("secret").value.trim() });
    if (role === "lead") location.reload();
    else location.assign("/check");
  } catch (error) {
    say("problem", explained(error));
  }
});
