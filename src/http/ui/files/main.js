import { startShell } from "./app/shell.js";

// Without this, JSON would round 64-bit integers.
if (typeof JSON.rawJSON === "function") startShell();
else document.body.append("Leveret's web UI needs Chrome 123, Firefox 135, Safari 18.4 or later.");
