// A tiny game on Playwise. It waits only briefly for the service, and plays on without it.

const TIMEOUT_MS = Number(new URLSearchParams(location.search).get("patience") ?? 1500);
const QUEST_SECONDS = 10;
const BATCH = 100; // A token's requests are limited to 64 KiB.
const $ = (id) => document.getElementById(id);

const quests = new Map((await (await fetch("quests.json")).json()).map((quest) => [quest.quest_id, quest]));
const completed = new Set();
const outbox = JSON.parse(localStorage.getItem("outbox") ?? "[]");
let session = {};

// --- Talking to Playwise

async function logIn() {
  session = await (await fetch("session", { method: "POST" })).json();
}

async function call(route, body, mayLogIn = true) {
  const reply = await fetch(`${session.service}/v1/${route}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (reply.status === 401 && mayLogIn) {
    await logIn(); // Tokens are short-lived.
    return call(route, body, false);
  }
  const said = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(said.error.message), said.error);
  return said;
}

function record(event) {
  // The id is made once, so that an event which is sent twice counts once.
  outbox.push({ event_id: crypto.randomUUID(), player_id: session.player_id, time: new Date(), ...event });
  localStorage.setItem("outbox", JSON.stringify(outbox));
}

async function sendOutbox() {
  while (outbox.length) {
    let settled = outbox.slice(0, BATCH);
    try {
      await call("events", { events: settled });
    } catch (error) {
      // A refusal names every bad row. Those are dropped, and the rest go again.
      settled = settled.filter((_, index) => error.details?.some((fault) => fault.index === index));
      if (!settled.length) throw error;
    }
    outbox.splice(0, outbox.length, ...outbox.filter((event) => !settled.includes(event)));
    localStorage.setItem("outbox", JSON.stringify(outbox));
  }
}

async function nextOffer() {
  const ownOrder = [...quests.keys()].sort((a, b) => completed.has(a) - completed.has(b));
  try {
    await sendOutbox(); // First, so that the offer reflects the last attempt.
    const ask = { player_id: session.player_id, k: 3, player_level: level(), candidates: ownOrder };
    const offer = await call("recommendations", ask);
    if (offer.quests.length) return offer;
  } catch (error) {
    console.warn("Playwise did not answer:", error);
  }
  return { quests: ownOrder.slice(0, 3).map((quest_id) => ({ quest_id, reason: "Next on the map" })) };
}

// --- The game

const level = () => 1 + Math.floor(completed.size / 2);

async function showOffers() {
  const offer = await nextOffer();
  const buttons = offer.quests.map((pick) => {
    const button = document.createElement("button");
    const reason = document.createElement("small");
    reason.textContent = pick.reason;
    button.append(quests.get(pick.quest_id).name, reason);
    button.onclick = () => play(quests.get(pick.quest_id), offer.offer_id);
    return button;
  });
  $("offers").replaceChildren(...buttons);
  const source = offer.model_version ? "Quests from Playwise." : "Offline: quests in the game's own order.";
  $("status").textContent = `${session.player_id ?? "Guest"}, level ${level()}. ${source}`;
}

function play(quest, offer_id) {
  const attempt = { quest_id: quest.quest_id, attempt_id: crypto.randomUUID(), offer_id, player_level: level() };
  const wanted = 1 + 2 * quest.difficulty;
  const began = performance.now();
  const timer = setTimeout(() => end("fail", "Too slow."), 1000 * QUEST_SECONDS);
  let caught = 0;
  let clicks = 0;

  function flutter() {
    const size = `${64 - 7 * quest.difficulty}px`;
    Object.assign($("firefly").style, { width: size, height: size, left: `${80 * Math.random()}%`, top: `${80 * Math.random()}%` });
    $("message").textContent = `${quest.name}: catch ${wanted - caught} more within ${QUEST_SECONDS} seconds.`;
  }

  function end(outcome, message) {
    clearTimeout(timer);
    const seconds = (performance.now() - began) / 1000;
    record({ ...attempt, outcome, aspects: clicks ? { seconds, accuracy: caught / clicks } : { seconds } });
    if (outcome === "complete") completed.add(quest.quest_id);
    $("quest").hidden = true;
    $("message").textContent = `${message} Choose a quest.`;
    showOffers();
  }

  // If the tab is closed now, this start never ends, and Playwise counts an abandon.
  record({ ...attempt, type: "start" });
  sendOutbox().catch(() => {}); // It stays in the outbox for the next try.
  $("offers").replaceChildren();
  $("field").className = quest.features.theme;
  $("field").onclick = (click) => {
    clicks += 1;
    if (click.target !== $("firefly")) return;
    caught += 1;
    if (caught === wanted) end("complete", "Well done!");
    else flutter();
  };
  $("quit").onclick = () => end("abandon", "Another time.");
  $("quest").hidden = false;
  flutter();
}

await logIn().catch(console.warn);
record({ type: "activity" });
showOffers();
