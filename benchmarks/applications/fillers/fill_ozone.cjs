// Fills Ozone through its API: three weeks of reports, and the work of the team that reviews them.
const { createHash } = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");

// The clock is the filler's, so that suspensions and strikes run out. No two readings are the same.
let clock = Date.parse("2025-03-03T00:00:00Z");
globalThis.Date = new Proxy(Date, {
  construct: (Real, given, target) => Reflect.construct(Real, given.length ? given : [++clock], target),
  get: (Real, name) => (name === "now" ? () => ++clock : Real[name]),
});
const HOUR = 3600000;
const inHours = (hours) => new Date(clock + hours * HOUR).toISOString();

const { cidForCbor } = require("@atproto/common");
const { Secp256k1Keypair } = require("@atproto/crypto");
const ozone = require("@atproto/ozone");
const { createServiceJwt } = require("@atproto/xrpc-server");

let draws = 0;
const noise = () => createHash("sha256").update(`ozone ${draws++}`).digest();
const below = (limit) => noise().readUInt32BE() % limit;
const maybe = (percent, value = true) => (below(100) < percent ? value : undefined);
const any = (list) => list[below(list.length)];
const skewed = (list) => list[below(below(list.length) + 1)];
const token = (length) => [...noise().subarray(0, length)].map((byte) => (10 + (byte % 26)).toString(36)).join("");
const note = () => `${any(["Repeated", "Unclear", "Confirmed", "Possible"])} ${any(["spam", "abuse", "fraud"])}, case ${below(900)}`;
const newDid = () => `did:plc:${token(24)}`;
const newCid = async () => String(await cidForCbor(token(12)));

const SERVICE = newDid();
const team = Array.from({ length: 9 }, newDid);
const [admin] = team;
const people = Array.from({ length: 170 }, newDid);
const reporters = people.toReversed();
const reason = (name) => `tools.ozone.report.defs#reason${name}`;
const REASONS = ["MisleadingSpam", "HarassmentTroll", "MisleadingScam", "RuleBanEvasion", "Other"].map(reason);
const records = [];
const queues = [];
let ctx, daemon, api, keypair;

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

// Stands in for the directory of identities, the AppView and the accounts' host.
function network(request, response) {
  const url = new URL(request.url, `http://${request.headers.host}`);
  const id = decodeURIComponent(url.pathname.split("/").pop());
  const { repo, collection, rkey } = Object.fromEntries(url.searchParams);
  const uri = `at://${repo}/${collection}/${rkey}`;
  const { cid, langs } = records.find((record) => record.uri === uri) ?? {};
  const profile = (did) => ({ did, handle: `${did.slice(-7)}.test`, displayName: did.slice(-7).toUpperCase() });
  const answer = {
    "app.bsky.actor.getProfiles": { profiles: url.searchParams.getAll("actors").map(profile) },
    "app.bsky.feed.getAuthorFeed": { feed: [] },
    "app.bsky.labeler.getServices": { views: [] },
    "com.atproto.admin.updateSubjectStatus": { subject: account(SERVICE) },
    "com.atproto.repo.getRecord": { uri, cid, value: { langs } },
  }[id] ?? {
    id,
    alsoKnownAs: [`at://${profile(id).handle}`],
    verificationMethod: [{ id: "#atproto", type: "Multikey", controller: id, publicKeyMultibase: keypair.did().slice(8) }],
    service: [{ id: "#atproto_pds", type: "AtprotoPersonalDataServer", serviceEndpoint: url.origin }],
  };
  response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
}

async function start() {
  const secrets = { adminPassword: token(20), signingKeyHex: noise().toString("hex") };
  keypair = await Secp256k1Keypair.import(noise());
  const others = await listen(network);
  const config = ozone.envToCfg({
    ...{ serverDid: SERVICE, publicUrl: "http://127.0.0.1", didPlcUrl: others, devMode: true },
    ...{ appviewUrl: others, appviewDid: newDid(), appviewPushEvents: true, pdsUrl: others, pdsDid: newDid() },
    ...{ adminDids: [admin], moderatorDids: [], triageDids: [] },
    dbPostgresUrl: "postgres://", // the driver reads libpq's variables
  });
  await new ozone.Database({ url: config.db.postgresUrl }).migrateToLatestOrThrow();
  const service = await ozone.OzoneService.create(config, secrets);
  await service.seedInitialMembers();
  ({ ctx } = service);
  api = await listen(service.app); // its own start() would listen on every address
  daemon = (await ozone.OzoneDaemon.create(config, secrets)).ctx;
  await daemon.queueRouter.initializeCursor();
  await daemon.strikeExpiryProcessor.initializeCursor();
}

// People do ask for what the rules forbid. Any other refusal is a fault of the filler.
const REFUSALS = /already|not taken down|Cannot transition|not assigned|takendown account|previous appeal|is closed/i;

async function call(iss, method, body) {
  const lxm = method.startsWith("com.") ? method : `tools.ozone.${method}`;
  clock += 2000 + below(200000);
  const jwt = await createServiceJwt({ iss, aud: SERVICE, lxm, keypair });
  const headers = { authorization: `Bearer ${jwt}`, "content-type": "application/json" };
  const response = await fetch(`${api}/xrpc/${lxm}`, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok && !REFUSALS.test(text)) throw new Error(`${lxm}: ${text}`);
  await ctx.backgroundQueue.processAll();
  return response.ok && JSON.parse(text || "{}");
}

const account = (did) => ({ $type: "com.atproto.admin.defs#repoRef", did });
const strongRef = ({ uri, cid }) => ({ $type: "com.atproto.repo.strongRef", uri, cid });
const rows = (table) => ctx.db.db.selectFrom(table).selectAll().orderBy("id");
const subjectOf = ({ did, recordPath }) =>
  recordPath ? strongRef(records.find(({ uri }) => uri === `at://${did}/${recordPath}`)) : account(did);

function emit(subject, type, fields = {}, reportAction = undefined, createdBy = skewed(team)) {
  const event = { $type: `tools.ozone.moderation.defs#${type}`, comment: maybe(50, note()), ...fields };
  const blobs = type === "modEventTakedown" && records.find(({ uri }) => uri === subject.uri)?.blobs;
  return call(createdBy, "moderation.emitEvent", { subject, event, createdBy, reportAction, subjectBlobCids: blobs || undefined });
}

async function setUp() {
  for (const did of team.slice(1)) {
    await call(admin, "team.addMember", { did, role: "tools.ozone.team.defs#roleModerator" });
  }
  for (const kind of ["account", "record"]) {
    for (const type of [...REASONS.slice(0, 3), reason("Appeal")]) {
      const fields = { name: `${type.split("#reason")[1]} (${kind})`, subjectTypes: [kind], reportTypes: [type] };
      queues.push((await call(any(team), "queue.createQueue", fields)).queue.id);
      await call(admin, "queue.assignModerator", { queueId: queues.at(-1), did: any(team) });
    }
  }
  for (const name of ["Warning", "Suspension", "Welcome back"]) {
    const createdBy = any(team);
    await call(createdBy, "communication.createTemplate", { name, subject: name, contentMarkdown: note(), createdBy });
  }
  for (const name of ["watched-words", "trusted-domains"]) {
    await call(admin, "set.upsertSet", { name });
    await call(admin, "set.addValues", { name, values: Array.from({ length: 10 + below(20) }, () => token(7)) });
  }
  while (records.length < 220) {
    const uri = `at://${skewed(people)}/app.bsky.${skewed(["feed.post", "feed.post", "graph.list"])}/${token(13)}`;
    const blobs = await Promise.all(Array.from({ length: below(3) }, newCid));
    records.push({ uri, cid: await newCid(), blobs, langs: [skewed(["en", "pt", "ja", "de"])] });
  }
}

function complain() {
  const message = { $type: "chat.bsky.convo.defs#messageRef", did: skewed(people), convoId: token(13), messageId: token(13) };
  const subject = maybe(8, message) ?? maybe(35, account(skewed(people))) ?? strongRef(skewed(records));
  return call(skewed(reporters), "com.atproto.moderation.createReport", { subject, reasonType: skewed(REASONS), reason: maybe(60, note()) });
}

async function review() {
  const report = any(await rows("report").where("status", "!=", "closed").execute());
  if (!report) return;
  const [reportId, subject, moderator] = [report.id, subjectOf(report), skewed(team)];
  const queueId = report.queueId > 0 ? report.queueId : undefined;
  if (maybe(25)) await call(moderator, "report.assignModerator", { reportId, queueId });
  if (maybe(75)) await call(moderator, "report.assignModerator", { reportId, queueId, isPermanent: true });
  if (maybe(12)) return call(moderator, "report.unassignModerator", { reportId });
  if (maybe(8)) return call(moderator, "report.reassignQueue", { reportId, queueId: any(queues) });
  const decide = (type, fields) =>
    emit(subject, type, fields, { ...(maybe(50, { all: true }) ?? { ids: [reportId] }), note: maybe(40, note()) }, moderator);
  if (report.reportType === reason("Appeal")) {
    await emit(subject, "modEventResolveAppeal", {}, undefined, moderator);
    if (maybe(50)) await emit(subject, "modEventReverseTakedown", { strikeCount: maybe(50, -1) }, undefined, moderator);
  } else if (maybe(45)) {
    const strike = { strikeCount: 1 + below(3), severityLevel: `sev-${below(4)}`, strikeExpiresAt: maybe(50, inHours(24 * (2 + below(20)))) };
    const fields = { ...maybe(80, strike), durationInHours: maybe(35, any([24, 72, 168])), policies: [any(["spam", "abuse"])] };
    if (await decide("modEventTakedown", { ...fields, acknowledgeAccountSubjects: subject.did && maybe(30) })) {
      if (maybe(30)) await call(report.did, "com.atproto.moderation.createReport", { subject, reasonType: reason("Appeal") });
      return;
    }
  } else if (maybe(25)) {
    return decide("modEventEscalate");
  } else if (maybe(40)) {
    const label = [skewed(["spam", "rude", "misleading"])];
    await decide("modEventLabel", { createLabelVals: label, negateLabelVals: [], durationInHours: maybe(20, 720) });
    return emit(subject, "modEventAcknowledge", {}, undefined, moderator);
  }
  return decide("modEventAcknowledge");
}

async function annotate() {
  const subject = subjectOf(skewed(await rows("moderation_subject_status").execute()));
  const tags = ["watch", "repeat", "legal", "press"];
  const report = any(await rows("report").execute());
  const activity = (type) =>
    call(skewed(team), "report.createActivity", {
      ...{ reportId: report.id, activity: { $type: `tools.ozone.report.defs#${type}Activity` } },
      ...{ internalNote: maybe(60, note()), publicNote: maybe(30, note()) },
    });
  const label = any(await rows("label").where("val", "not like", "!%").execute());
  return any([
    () => emit(subject, "modEventComment", { comment: note(), sticky: maybe(60) }),
    () => emit(subject, "modEventPriorityScore", { score: 5 * below(21) }),
    () => emit(subject, "modEventTag", { add: [any(tags)], remove: maybe(50, [any(tags)]) ?? [] }),
    () => emit(subject, "modEventTag", { add: tags.slice(below(4)).slice(0, 2), remove: [], durationInHours: any([48, 336, 720]) }),
    () => emit(subject, maybe(75, "modEventMute") ?? "modEventUnmute", { durationInHours: any([24, 168]) }),
    () => emit(account(skewed(reporters)), maybe(70, "modEventMuteReporter") ?? "modEventUnmuteReporter", { durationInHours: 168 }),
    () => emit(account(skewed(people)), "modEventEmail", { subjectLine: "Warning", strikeCount: 1 }),
    () => report && activity(any(["note", "close", "reopen", "escalation"])),
    () => label && emit(label.cid ? strongRef(label) : account(label.uri), "modEventLabel", { createLabelVals: [], negateLabelVals: [label.val] }),
  ])();
}

// What a bot on the team passes on from the rest of the network.
async function relay() {
  const tell = (subject, type, fields) => emit(subject, type, { timestamp: inHours(-0.01), ...fields }, undefined, team.at(-1));
  const [someone, record] = [account(skewed(people)), skewed(records)];
  if (maybe(30)) {
    const op = maybe(40, "delete") ?? "update";
    if (op === "update") record.cid = await newCid();
    await tell(strongRef(record), "recordEvent", { op });
  } else if (maybe(40)) {
    await tell(someone, "accountEvent", { active: false, status: maybe(25, "deleted") ?? "deactivated" });
    if (maybe(50)) await tell(someone, "accountEvent", { active: true });
  } else if (maybe(25)) {
    await tell(someone, "identityEvent", { handle: `${token(6)}.test`, tombstone: maybe(20) });
  } else {
    for (const status of ["pending", "assured"].slice(0, 1 + below(2))) {
      await tell(someone, "ageAssuranceEvent", { status, attemptId: token(10), createdAt: inHours(0) });
    }
    if (maybe(30)) await emit(someone, "ageAssuranceOverrideEvent", { status: any(["assured", "reset", "blocked"]), comment: note() });
    if (maybe(10)) await emit(someone, "ageAssurancePurgeEvent", { comment: note() });
  }
}

async function schedule() {
  const [createdBy, subjects] = [skewed(team), [any(people)]];
  const action = { $type: "tools.ozone.moderation.scheduleAction#takedown", comment: note(), strikeCount: maybe(50, 2) };
  const scheduling = maybe(50, { executeAt: inHours(48) }) ?? { executeAfter: inHours(36), executeUntil: maybe(70, inHours(37)) };
  await call(createdBy, "moderation.scheduleAction", { action, subjects, createdBy, scheduling });
  if (maybe(25)) await call(skewed(team), "moderation.cancelScheduledActions", { subjects });
}

async function guardLink() {
  const rule = { url: `site${below(70)}.example`, pattern: "domain", comment: maybe(60, note()) };
  const verdict = { action: skewed(["block", "warn", "whitelist"]), reason: any(["spam", "phishing", "none"]) };
  const exists = await ctx.safelinkRuleService(ctx.db).getActiveRule(rule.url, rule.pattern);
  const verb = exists ? (maybe(25, "remove") ?? "update") : "add";
  await call(skewed(team), `safelink.${verb}Rule`, { ...rule, ...verdict });
}

async function runDaemon() {
  await daemon.queueRouter.routeReports();
  await daemon.eventReverser.findAndRevertDueActions();
  await daemon.scheduledActionProcessor.findAndExecuteScheduledActions();
  await daemon.strikeExpiryProcessor.processExpiredStrikes();
  await daemon.backgroundQueue.processAll();
  await ctx.reportStatsService(ctx.db).materializeAll();
}

async function main() {
  await start();
  await setUp();
  const usual = new Map([[complain, 22], [review, 14], [annotate, 11], [relay, 5], [guardLink, 4], [schedule, 1]]);
  for (let day = 0; day < 21; day++) {
    for (const [work, least] of usual) {
      for (let left = least + below(least + 2); left > 0; left--) await work();
      await daemon.queueRouter.routeReports();
    }
    if (day === 12) await call(admin, "queue.deleteQueue", { queueId: queues.splice(2, 1)[0], migrateToQueueId: queues[0] });
    await runDaemon();
    clock = Math.ceil(clock / (24 * HOUR)) * 24 * HOUR + 7 * HOUR;
  }
  await runDaemon();
}

main()
  .catch((error) => {
    console.error(error);
    process.exitCode = 1;
  })
  .finally(() => process.exit());
