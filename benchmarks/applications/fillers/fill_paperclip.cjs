// Fills Paperclip through its HTTP API on loopback: companies, agents, issues, documents and costs.
// Every adapter is replaced by a scripted one, so no model is called and no agent program starts.
const { randomBytes } = require("node:crypto");
const { once } = require("node:events");
const { mkdtempSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { setTimeout: sleep } = require("node:timers/promises");
const { pathToFileURL } = require("node:url");

const { env } = process;
const home = mkdtempSync(`${tmpdir()}/paperclip-`);
process.on("exit", () => rmSync(home, { recursive: true, force: true }));
for (const name of Object.keys(env)) if (!/^(PG.*|PATH|NODE_PATH|TZ)$/.test(name)) delete env[name];
Object.assign(env, {
  HOME: home,
  PAPERCLIP_HOME: home,
  PAPERCLIP_TELEMETRY_DISABLED: "1",
  DO_NOT_TRACK: "1",
  BETTER_AUTH_TELEMETRY: "0",
  BETTER_AUTH_SECRET: randomBytes(32).toString("hex"),
  PAPERCLIP_AGENT_JWT_SECRET: randomBytes(32).toString("hex"),
  PAPERCLIP_AUTH_RATE_LIMIT_ENABLED: "false",
});

function dice(seed) {
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const between = (low, high) => low + Math.floor(random() * (high - low + 1));
  const pick = (items) => items[between(0, items.length - 1)];
  return {
    between,
    pick,
    chance: (share) => random() < share,
    popular: (items) => items[Math.floor(random() ** 2 * items.length)],
    some: (items, most) => [...new Set(Array.from({ length: between(0, most) }, () => pick(items)))],
    words: (count) => Array.from({ length: count }, () => pick(WORDS)).join(" "),
  };
}
const WORDS = "amber birch cedar delta ember fern grove heron iris juniper kelp lark moss".split(" ");
const { between, pick, chance, popular, some, words } = dice(31);
const ids = (items) => items.map((item) => item.id);
let serial = 0;
const unique = () => `${words(2)} ${++serial}`;
const slug = () => unique().replaceAll(" ", "-");
const daysAgo = (days) => new Date(Date.now() - days * 864e5).toISOString();

const load = (path) => import(pathToFileURL(`${env.NODE_PATH}/@paperclipai/${path}.js`));
let origin, sql, services, db;
const users = [];

async function call(who, method, path, body, tolerated = []) {
  const form = body instanceof FormData;
  const response = await fetch(`${origin}/api${path}`, {
    method,
    headers: { origin, ...who.headers, ...(form ? {} : { "content-type": "application/json" }) },
    body: form ? body : method === "GET" ? undefined : JSON.stringify(body ?? {}),
  });
  const text = await response.text();
  if (response.ok) return text ? JSON.parse(text) : {};
  if (tolerated.includes(response.status)) return null;
  throw new Error(`${method} ${path}: ${response.status} ${text}`);
}
// Paperclip's rules refuse some steps, such as finishing an issue that is blocked.
const attempt = (who, method, path, body) => call(who, method, path, body, [403, 409, 422]);

// Waits until the runs that a request has woken are over.
async function settle() {
  for (let quiet = 0, tries = 0; quiet < 3; tries++) {
    if (tries > 1500) throw new Error("a run did not end");
    await sleep(20);
    const [{ busy }] = await sql`select exists (select from heartbeat_runs where status = 'running') as busy`;
    quiet = busy ? 0 : quiet + 1;
  }
  await services.heartbeatService(db).drainActiveRunExecutions();
}

async function writeDocument(who, path, { words, between, chance } = dice(++serial * 7919)) {
  const old = await call(who, "GET", path, null, [403, 404]);
  const current = old?.document ?? old;
  const text = current?.body ?? current?.latestBody;
  const added = words(between(6, 30));
  const body = !text || chance(0.15) ? added : chance(0.5) ? `${text}\n\n${added}` : `${added}\n\n${text}`;
  const title = current?.title && chance(0.7) ? current.title : words(3);
  return attempt(who, "PUT", path, { title, format: "markdown", body, baseRevisionId: current?.latestRevisionId });
}

// What an agent does in one run. It has dice of its own, since runs overlap with other requests.
let runs = 0;
async function execute({ runId, agent, context, authToken, onLog }) {
  const own = dice(++runs * 104729);
  const who = { headers: { authorization: `Bearer ${authToken}`, "x-paperclip-run-id": runId } };
  for (let n = own.between(1, 4); n--; ) await onLog("stdout", `${own.words(own.between(3, 12))}\n`);
  const failed = own.chance(0.08);
  if (context.issueId) {
    const path = `/issues/${context.issueId}`;
    const claim = { agentId: agent.id, expectedStatuses: ["todo", "backlog", "in_progress", "blocked"] };
    const held = await attempt(who, "POST", `${path}/checkout`, claim);
    if (held && own.chance(0.3)) await writeDocument(who, `${path}/documents/notes`, own);
    await attempt(who, "POST", `${path}/comments`, { body: own.words(own.between(4, 20)) });
    if (held) await attempt(who, "PATCH", path, { status: own.pick(["done", "done", "done", "backlog"]) });
  }
  const metered = own.chance(0.8);
  return {
    exitCode: failed ? 1 : 0,
    signal: null,
    timedOut: false,
    errorMessage: failed ? `step ${own.between(1, 9)} failed` : null,
    usage: {
      inputTokens: own.between(800, 60000),
      outputTokens: own.between(100, 9000),
      cachedInputTokens: own.chance(0.6) ? own.between(500, 40000) : 0,
    },
    provider: own.pick(["provider-a", "provider-b"]),
    model: own.pick(["small", "medium", "large"]),
    billingType: metered ? "metered_api" : "subscription_included",
    costUsd: own.between(2, 400) / 100,
    sessionId: `session-${runId}`,
    summary: own.words(8),
  };
}

async function start() {
  const url = `postgres://${env.PGUSER}:${env.PGPASSWORD}@${env.PGHOST}:${env.PGPORT}/${env.PGDATABASE}`;
  const database = await load("db/dist/index");
  await database.applyPendingMigrations(url);
  db = database.createDb(url);
  sql = db.$client;
  (await load("server/dist/middleware/logger")).logger.level = "silent";
  const registry = await load("server/dist/adapters/registry");
  for (const { type } of registry.listServerAdapters()) {
    registry.registerServerAdapter({ type, execute, models: [], supportsLocalAgentJwt: true });
  }
  services = await load("server/dist/services/index");
  const server = require("node:http").createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  origin = env.PAPERCLIP_API_URL = `http://127.0.0.1:${server.address().port}`;
  const mode = { deploymentMode: "authenticated", deploymentExposure: "private" };
  const login = await load("server/dist/auth/better-auth");
  const auth = login.createBetterAuthInstance(db, { ...mode, authBaseUrlMode: "explicit", authPublicBaseUrl: origin }, [origin]);
  const app = await (await load("server/dist/app")).createApp(db, {
    ...mode,
    uiMode: "none",
    allowedHostnames: [],
    bindHost: "127.0.0.1",
    authReady: true,
    localPluginDir: `${home}/plugins`,
    storageService: services.getStorageService(),
    betterAuthHandler: login.createBetterAuthHandler(auth),
    resolveSession: (request) => login.resolveBetterAuthSession(auth, request),
  });
  server.on("request", app);
  for (let n = 1; n <= 16; n++) {
    const body = { name: `Member ${n}`, email: `member${n}@example.com`, password: randomBytes(12).toString("hex") };
    const response = await auth.api.signUpEmail({ body, asResponse: true });
    const cookie = response.headers.getSetCookie().map((line) => line.split(";")[0]).join("; ");
    users.push({ id: (await response.json()).user.id, headers: { cookie } });
  }
  await services.accessService(db).promoteInstanceAdmin(users[0].id);
  await call(users[0], "PATCH", "/instance/settings/experimental", { enableCases: true, enablePipelines: true });
}

async function found(name, size) {
  const [admin] = users;
  const { id } = await call(admin, "POST", "/companies", { name, budgetMonthlyCents: pick([0, 400000, 900000]) });
  const company = { id, size, path: `/companies/${id}`, people: [...new Set([admin, pick(users), pick(users), ...some(users, 7)])] };
  const access = services.accessService(db);
  for (const { id: user } of company.people.slice(1)) {
    const role = pick(["owner", "admin"]);
    await access.ensureMembership(id, "user", user, role, "active");
    await access.ensureRoleDefaultGrants(id, user, role, admin.id);
    await access.setPrincipalPermission(id, "user", user, "pipelines:write", true, admin.id);
  }
  const many = async (kind, count, body) => {
    const made = (company[kind] = []);
    while (made.length < count) made.push(await call(popular(company.people), "POST", `${company.path}/${kind}`, body(made)));
  };
  await many("secrets", between(3, 7), () => ({ name: slug(), value: words(4) }));
  await many("agents", 3 + size, (made) => ({
    name: unique(),
    role: made.length ? pick(["engineer", "designer", "pm", "qa", "researcher"]) : "ceo",
    reportsTo: popular(made)?.id,
    adapterType: "process",
    adapterConfig: chance(0.4) ? { env: { SERVICE_KEY: { type: "secret_ref", secretId: pick(company.secrets).id } } } : {},
    budgetMonthlyCents: chance(0.6) ? between(30, 90) * 1000 : 0,
  }));
  await many("goals", 3 + size, (made) => ({
    title: unique(),
    level: made.length ? pick(["team", "task"]) : "company",
    status: pick(["planned", "active", "active", "achieved"]),
    parentId: popular(made)?.id,
    ownerAgentId: pick(company.agents).id,
  }));
  await many("projects", 2 + size, () => ({
    name: unique(),
    status: pick(["planned", "in_progress", "in_progress"]),
    goalIds: ids(some(company.goals, 3)),
    leadAgentId: pick(company.agents).id,
  }));
  await many("labels", between(4, 8), () => ({ name: slug(), color: `#${between(100000, 999999)}` }));
  for (const agent of some(company.agents, 4)) await call(admin, "POST", `/agents/${agent.id}/keys`, { name: slug() });
  for (const project of some(company.projects, 3)) {
    const policy = { scopeType: "project", scopeId: project.id, amount: between(40, 90) * 1000 };
    await call(admin, "POST", `${company.path}/budgets/policies`, policy);
  }
  return Object.assign(company, { issues: [] });
}

async function openIssue(company) {
  const who = popular(company.people);
  const parent = chance(0.3) && pick(company.issues);
  const agent = chance(0.25) && popular(company.agents);
  const body = {
    title: unique(),
    description: words(between(5, 25)),
    status: agent ? "todo" : pick(["backlog", "todo"]),
    priority: pick(["critical", "high", "medium", "medium", "low"]),
    labelIds: ids(some(company.labels, 2)),
    ...(agent ? { assigneeAgentId: agent.id } : chance(0.7) && { assigneeUserId: pick(company.people).id }),
    ...(!parent && chance(0.85) && { projectId: popular(company.projects).id }),
    ...(chance(0.2) && { billingCode: `code-${between(1, 6)}` }),
    ...(!agent && company.issues.length && chance(0.12) && { blockedByIssueIds: [pick(company.issues).id] }),
  };
  const issue = await attempt(who, "POST", parent ? `/issues/${parent.id}/children` : `${company.path}/issues`, body);
  if (issue) company.issues.push({ ...issue, agent });
  if (agent) await settle();
}

async function annotate(who, path) {
  const document = await call(who, "GET", path);
  const { body } = document;
  const exact = body.split("\n")[0].split(" ").slice(0, between(3, 6)).join(" ");
  const end = exact.length;
  const thread = await attempt(who, "POST", `${path}/annotations`, {
    baseRevisionId: document.latestRevisionId,
    baseRevisionNumber: document.latestRevisionNumber,
    selector: {
      quote: { exact, prefix: "", suffix: body.slice(end, end + 20) },
      position: { normalizedStart: 0, normalizedEnd: end, markdownStart: 0, markdownEnd: end },
    },
    body: words(6),
  });
  if (!thread) return;
  for (let n = between(0, 2); n--; ) await call(who, "POST", `${path}/annotations/${thread.id}/comments`, { body: words(7) });
  if (chance(0.3)) await call(who, "PATCH", `${path}/annotations/${thread.id}`, { status: "resolved" });
}

async function workOn(company) {
  const who = popular(company.people);
  const issue = pick(company.issues);
  const path = `/issues/${issue.id}`;
  if (chance(issue.agent ? 0.15 : 0.8)) {
    const mention = chance(0.2) ? ` see ${pick(company.issues).identifier}` : "";
    const comment = await attempt(who, "POST", `${path}/comments`, { body: words(between(3, 20)) + mention });
    if (comment && chance(0.08)) await attempt(who, "DELETE", `${path}/comments/${comment.id}`);
  }
  if (!issue.agent && chance(0.35)) {
    await attempt(who, "PATCH", path, { status: pick(["todo", "in_progress", "in_review", "done", "done", "cancelled"]) });
  }
  if (chance(0.15)) await attempt(who, "PATCH", path, { title: unique(), labelIds: ids(some(company.labels, 3)) });
  if (chance(0.06)) await attempt(who, "PATCH", path, { projectId: pick(company.projects).id });
  if (chance(0.3)) await call(who, "POST", `${path}/read`);
  if (chance(0.06)) await call(who, "POST", `${path}/inbox-archive`);
  if (!issue.agent && chance(0.3)) {
    const document = `${path}/documents/${pick(["plan", "plan", "design"])}`;
    for (let n = between(1, 3); n--; ) {
      await writeDocument(pick(company.people), document);
      if (chance(0.3)) await annotate(who, document);
    }
    const revisions = await call(who, "GET", `${document}/revisions`);
    if (chance(0.15)) await attempt(who, "POST", `${document}/revisions/${revisions.at(-1).id}/restore`);
    if (chance(0.06)) await attempt(who, "DELETE", document);
  }
  if (chance(0.1)) {
    const form = new FormData();
    form.set("file", new Blob([words(between(10, 200))], { type: "text/plain" }), `${slug()}.txt`);
    const file = await call(who, "POST", `${company.path}${path}/attachments`, form);
    if (chance(0.1)) await call(who, "DELETE", `/attachments/${file.id}`);
  }
  if (chance(0.1)) {
    const product = { type: pick(["branch", "commit", "document"]), provider: "custom", title: unique(), isPrimary: chance(0.5) };
    await call(who, "POST", `${path}/work-products`, product);
  }
  if (chance(0.08)) {
    const request = { type: "request_board_approval", payload: { title: unique() }, issueIds: [issue.id] };
    const { id } = await call(who, "POST", `${company.path}/approvals`, request);
    for (let n = between(0, 2); n--; ) await call(pick(company.people), "POST", `/approvals/${id}/comments`, { body: words(6) });
    if (chance(0.7)) await call(pick(company.people), "POST", `/approvals/${id}/${pick(["approve", "approve", "reject"])}`);
  }
  if (issue.agent) {
    const comment = (await call(who, "GET", `${path}/comments`)).find((c) => c.authorAgentId);
    const vote = { targetType: "issue_comment", targetId: comment?.id, vote: pick(["up", "up", "down"]), allowSharing: false };
    if (chance(0.4) && comment) await attempt(who, "POST", `${path}/feedback-votes`, vote);
    await settle();
  }
}

async function routines(company) {
  for (let n = 2 + company.size; n--; ) {
    const who = pick(company.people);
    const { id } = await call(who, "POST", `${company.path}/routines`, {
      title: unique(),
      description: words(12),
      projectId: pick(company.projects).id,
      assigneeAgentId: pick(company.agents).id,
    });
    const path = `/routines/${id}`;
    const triggers = [];
    for (const kind of some(["schedule", "api", "webhook"], 3)) {
      const schedule = kind === "schedule" && { cronExpression: `${between(0, 59)} * * * *`, timezone: "UTC" };
      triggers.push((await call(who, "POST", `${path}/triggers`, { kind, ...schedule })).trigger);
    }
    for (let step = between(0, 5); step--; ) {
      if (chance(0.5)) {
        await call(pick(company.people), "PATCH", path, pick([{ title: unique() }, { description: words(14) }]));
      } else {
        await attempt(who, "POST", `${path}/run`, { triggerId: pick(triggers)?.id });
        await settle();
      }
    }
    if (chance(0.2)) await call(who, "PATCH", path, { status: "paused" });
  }
}

async function skills(company) {
  const base = `${company.path}/skills`;
  const made = [];
  const markdown = (name) => `---\nname: ${name}\ndescription: ${words(6)}\n---\n\n${words(30)}\n`;
  for (let n = 3 + 2 * company.size; n--; ) {
    const who = pick(company.people);
    const name = slug();
    const fork = made.length && chance(0.4);
    const answer = fork
      ? await call(who, "POST", `${base}/${popular(made).id}/fork`, { name, slug: name })
      : await call(who, "POST", base, { name, slug: name, markdown: markdown(name) });
    const skill = answer.skill ?? answer;
    const path = `${base}/${skill.id}`;
    made.push(skill);
    for (let k = between(0, 2); k--; ) await call(who, "PATCH", `${path}/files`, { path: "SKILL.md", content: markdown(name) });
    for (const fan of some(company.people, 6)) {
      await call(fan, "POST", `${path}/star`);
      if (chance(0.15)) await call(fan, "DELETE", `${path}/star`);
      if (chance(0.3)) await call(fan, "POST", `${path}/comments`, { body: words(8) });
    }
  }
  const spare = made.findLast((skill) => !skill.forkedFromSkillId);
  if (chance(0.5)) await attempt(users[0], "DELETE", `${base}/${spare.id}`);
}

async function pipelines(company) {
  for (let n = between(1, 2); n--; ) {
    const [who] = users;
    const { id } = await call(who, "POST", `${company.path}/pipelines`, { key: slug(), name: unique(), projectId: pick(company.projects).id });
    const cases = [];
    for (let k = 8 + 4 * company.size; k--; ) {
      const body = { caseKey: slug(), title: unique(), parentCaseId: chance(0.6) ? popular(cases)?.id : null };
      const answer = await attempt(pick(company.people), "POST", `/pipelines/${id}/cases`, body);
      if (answer) cases.push(answer.case);
    }
    for (const item of cases.toReversed()) {
      const path = `/cases/${item.id}`;
      if (chance(0.1)) await attempt(who, "PATCH", path, { title: unique(), parentCaseId: pick(cases).id });
      if (chance(0.2)) await attempt(who, "POST", `${path}/issue-links`, { issueId: pick(company.issues).id, role: "work" });
      for (const toStageKey of pick([[], ["in_progress"], ["in_progress", "review"], ["in_progress", "done"], ["done"], ["cancelled"], ["done", "in_progress"]])) {
        const [{ version }] = await sql`select version from pipeline_cases where id = ${item.id}`;
        await attempt(pick(company.people), "POST", `${path}/transition`, { toStageKey, expectedVersion: version });
      }
    }
  }
}

async function cases(company) {
  const made = [];
  for (let n = 4 * company.size; n--; ) {
    const who = pick(company.people);
    const item = await call(who, "POST", `${company.path}/cases`, {
      caseType: pick(["release", "incident", "article"]),
      key: slug(),
      title: unique(),
      projectId: pick(company.projects).id,
      parentCaseId: chance(0.2) ? pick(made)?.id : null,
    });
    made.push(item);
    const path = `/cases/${item.id}`;
    if (chance(0.6)) await call(who, "PATCH", path, { status: pick(["in_progress", "in_review", "done", "cancelled"]) });
    if (chance(0.5)) await call(who, "POST", `${path}/links`, { issueId: pick(company.issues).id, role: "work" });
  }
}

async function administer(company) {
  const who = () => pick(company.people);
  // Usage that agents report themselves, in this month and the two before it.
  for (let n = 15 * company.size; n--; ) {
    const issue = chance(0.6) ? pick(company.issues) : null;
    const usage = { agentId: popular(company.agents).id, issueId: issue?.id, projectId: issue?.projectId, provider: "provider-c" };
    const occurredAt = daysAgo(chance(0.3) ? 0 : between(1, 70));
    const tokens = { model: "medium", inputTokens: between(500, 50000), outputTokens: between(50, 5000) };
    const cost = await call(who(), "POST", `${company.path}/cost-events`, { ...usage, ...tokens, costCents: between(1, 600), occurredAt });
    if (chance(0.3)) {
      const charge = { costEventId: cost.id, eventKind: pick(["inference_charge", "platform_fee"]), biller: "provider-c" };
      await call(who(), "POST", `${company.path}/finance-events`, { ...usage, ...charge, amountCents: between(1, 700), occurredAt });
    }
  }
  for (const secret of company.secrets) {
    for (let n = between(0, 3); n--; ) await call(who(), "POST", `/secrets/${secret.id}/rotate`, { value: words(4) });
  }
  for (const agent of company.agents) {
    const path = `/agents/${agent.id}`;
    if (chance(0.4)) await call(who(), "PATCH", path, { name: unique(), title: words(2) });
    if (chance(0.3)) await call(who(), "PATCH", `${path}/budgets`, { budgetMonthlyCents: between(30, 120) * 1000 });
    if (chance(0.4)) await attempt(who(), "POST", `${path}/heartbeat/invoke`).then(settle);
    if (chance(0.12)) await call(who(), "POST", `${path}/pause`);
  }
  for (const project of some(company.projects, 3)) {
    await call(who(), "PATCH", `/projects/${project.id}`, { name: unique(), goalIds: ids(some(company.goals, 2)) });
  }
  if (chance(0.6)) await call(who(), "PATCH", `${company.path}/budgets`, { budgetMonthlyCents: between(30, 90) * 10000 });
  if (chance(0.4)) await call(who(), "PATCH", company.path, { name: `${words(1)} group` });
  await call(who(), "DELETE", `/labels/${company.labels.pop().id}`);
  // Paperclip cannot delete an issue that comments, costs or other issues refer to.
  for (const issue of some(company.issues, 3 * company.size)) {
    if (!issue.agent) await call(who(), "DELETE", `/issues/${issue.id}`, null, [409, 422, 500]);
  }
}

async function main() {
  await start();
  const companies = [];
  for (const [n, size] of [5, 3, 2, 2, 1, 1, 1].entries()) companies.push(await found(`${WORDS[n]} works`, size));
  const weighted = companies.flatMap((company) => Array(company.size).fill(company));
  for (const company of companies) await openIssue(company);
  for (let n = 0; n < 200; n++) {
    const company = pick(weighted);
    await openIssue(company);
    for (let k = between(0, 3); k--; ) await workOn(company);
  }
  for (const step of [routines, skills, pipelines, cases, administer]) for (const company of companies) await step(company);
  await sleep(500);
  await settle();
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
