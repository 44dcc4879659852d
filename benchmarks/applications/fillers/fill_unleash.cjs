// Fills Unleash through its services: 120 days of teams, projects, feature flags and usage reports.
// No server is started, and the version check, telemetry and scheduler are off.
const { env } = process;
Object.assign(env, { CHECK_VERSION: "false", SEND_TELEMETRY: "false" });
const pg = require("pg");

let seed = 31;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const between = (low, high) => low + Math.floor(random() * (high - low + 1));
const chance = (share) => random() < share;
const pick = (items) => items[between(0, items.length - 1)];
const popular = (items) => items[Math.floor(random() ** 2 * items.length)];
const some = (items, least, most) => [...new Set(Array.from({ length: between(least, most) }, () => pick(items)))];
const WORDS = "amber birch cedar delta ember fern grove heron iris juniper kelp lark moss".split(" ");
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(" ");
let serial = 0;
const unique = () => `${pick(WORDS)}-${pick(WORDS)}-${++serial}`;

// Node.js and PostgreSQL share a simulated clock. Its schema is dropped at the end.
const HOUR = 3600e3;
const DAY = 24 * HOUR;
const DAYS = 120;
const END = Date.parse("2025-07-01T00:00:00Z");
let now = END - DAYS * DAY;
globalThis.Date = new Proxy(Date, {
  construct: (real, values, target) => Reflect.construct(real, values.length ? values : [now], target),
  get: (real, name) => (name === "now" ? () => now : real[name]),
});

const own = new pg.Client();
const query = pg.Client.prototype.query;
const rows = async (sql, ...values) => (await query.call(own, sql, values)).rows;
const simulated = (sql) =>
  sql.replace(/'now\(\)'|\bnow\(\)|\bcurrent_timestamp\b/gi, "clock.now()").replace(/\bcurrent_date\b/gi, "clock.now()::date");
const clients = new Set();
let queries = 0;
pg.Client.prototype.query = function (request, ...rest) {
  clients.add(this);
  queries++;
  if (typeof request === "string") return query.call(this, simulated(request), ...rest);
  request.text = simulated(request.text);
  request.values &&= request.values.map((value) => (value === "now()" ? new Date() : value));
  return query.call(this, request, ...rest);
};

async function setClock(time) {
  now = Math.max(now, Math.round(time));
  await rows("update clock.reading set at = $1", new Date());
}

async function startClock() {
  await own.connect();
  await rows("create schema clock");
  await rows("create table clock.reading as select null::timestamptz as at");
  await rows("create function clock.now() returns timestamptz stable language sql as 'select at from clock.reading'");
  await setClock(now);
}

async function dropClock() {
  const defaults = await rows(`
    select format('alter table %I alter %I set default %s', table_name, column_name,
      replace(column_default, 'clock.now()', 'now()')) as sql
    from information_schema.columns where column_default like '%clock.now()%'`);
  for (const { sql } of defaults) await rows(sql);
  for (const object of ["function clock.now", "table clock.reading", "schema clock"]) await rows(`drop ${object}`);
}

// Unleash does not wait for its listeners, so this waits until they have stopped querying.
async function settle() {
  const busy = () => [...clients].some((client) => !client.readyForQuery && !client._ending);
  for (let seen; seen !== queries || busy(); ) {
    seen = queries;
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
}

let services, stores, flags, roles, admin;
const [people, groups, segments, applications] = [[], [], [], []];
const projects = [{ id: "default", team: [] }];
const ENVIRONMENTS = ["development", "staging", "production"];
const TYPES = ["release", "release", "release", "experiment", "operational", "kill-switch", "permission"];
const audit = (user) => ({ id: user.id, username: user.email, ip: `192.0.2.${user.id % 250}` });
const member = (project) => popular(project.team.filter((user) => people.includes(user))) ?? admin;
const later = (days) => new Date(now + days * DAY);

async function start() {
  await startClock();
  const quiet = () => {};
  ({ services, stores } = await require("unleash-server").create({
    db: {
      host: env.PGHOST,
      port: Number(env.PGPORT),
      user: env.PGUSER,
      password: env.PGPASSWORD,
      database: env.PGDATABASE,
      ssl: false,
      pool: { min: 4, max: 4 },
    },
    versionCheck: { enable: false },
    telemetry: false,
    disableScheduler: true,
    authentication: { createAdminUser: false },
    server: { unleashUrl: "https://flags.example.com", serverMetrics: false },
    experimental: { flags: { extendedUsageMetrics: true } },
    getLogger: () => ({ debug: quiet, info: quiet, warn: quiet, error: console.error, fatal: console.error }),
  }));
  await settle();
  flags = services.featureToggleService;
  roles = Object.fromEntries((await rows("select name, id from roles")).map(({ name, id }) => [name, id]));
  admin = await services.userService.createUser({ email: "admin@example.com", name: "Admin", rootRole: roles.Admin });
  await services.userService.loginUserSSO({ email: admin.email });
  await stores.environmentStore.create({ name: "staging", type: "preproduction", sortOrder: 150 });
  await services.environmentService.addEnvironmentToProject("staging", "default", audit(admin));
  for (const name of ["team", "area"]) await services.tagTypeService.createTagType({ name }, audit(admin));
  for (const name of ["region", "plan"]) await services.contextService.createContextField({ name }, audit(admin));
  await services.featureTypeService.updateLifetime("experiment", 21, audit(admin));
}

async function addPerson() {
  const person = { email: `user${++serial}@example.com`, name: `User ${serial}` };
  const invitation = chance(0.2) && pick(await rows("select secret from public_signup_tokens where expires_at > $1 order by created_at", new Date()));
  if (invitation) return people.push(await services.publicSignupTokenService.addTokenUser(invitation.secret, person, audit(admin)));
  const user = await services.userService.createUser({ ...person, rootRole: popular([roles.Editor, roles.Viewer, roles.Admin]) }, audit(admin));
  await services.userService.newUserInviteLink(user, audit(admin));
  people.push(user);
}

const membership = () => some(people, 2, 7).map(({ id }) => ({ user: { id } }));
const constraints = () => [{ contextName: pick(["region", "plan", "userId"]), operator: "IN", values: some(WORDS, 1, 4) }];

async function addProject() {
  const owner = pick(people);
  const { id } = await services.projectService.createProject(
    { name: `${words(2)} ${++serial}`, description: words(6), environments: ENVIRONMENTS },
    owner,
    audit(owner),
  );
  projects.push({ id, team: [owner] });
  await grantAccess(projects.at(-1));
}

async function grantAccess(project = pick(projects)) {
  const users = some(people, 1, 3).filter((user) => !project.team.includes(user));
  const teams = chance(0.3) && groups.length ? [pick(groups).id] : [];
  await services.projectService.addAccess(project.id, [roles.Member], teams, users.map(({ id }) => id), audit(admin));
  project.team.push(...users);
}

const ADMINISTRATION = [
  [12, addPerson],
  [6, addProject],
  [10, grantAccess],
  [3, async () => groups.push(await services.groupService.createGroup({ name: unique(), users: membership() }, audit(admin)))],
  [2, () => groups.length && services.groupService.updateGroup({ ...pick(groups), users: membership() }, audit(admin))],
  [2, async () => {
    const project = pick(projects);
    if (project.team.length > 2) await services.projectService.removeUserAccess(project.id, project.team.pop().id, audit(admin));
  }],
  [1, () => services.userService.deleteUser(people.splice(between(0, people.length - 1), 1)[0].id, audit(admin))],
  [2, async () => {
    const user = pick(people);
    Object.assign(user, await services.userService.updateUser({ id: user.id, email: `user${++serial}@example.com` }, audit(admin)));
  }],
  [2, () => services.projectService.updateProject({ id: pick(projects).id, name: words(2), description: words(5) }, audit(admin))],
  [3, async () => segments.push(await services.segmentService.create({ name: unique(), constraints: constraints() }, audit(pick(people))))],
  [3, () => services.publicSignupTokenService.createNewPublicSignupToken({ name: unique(), expiresAt: later(between(3, 30)) }, audit(admin))],
  [4, async () => {
    const user = pick(people);
    await services.patService.createPat({ description: unique(), expiresAt: later(90) }, user.id, audit(user));
  }],
  [4, async () => {
    const user = pick(people);
    await services.favoritesService.favoriteProject({ project: popular(projects).id, user }, audit(user));
  }],
  [4, () => services.userSplashService.updateSplash({ userId: pick(people).id, splashId: "operators", seen: true })],
  [7, async () => {
    const [project, name] = [popular(projects), unique()];
    const environments = ENVIRONMENTS.filter((environment) => environment === "production" || chance(0.5));
    for (const environment of environments) {
      const token = { tokenName: `${name}-${environment}`, type: popular(["client", "frontend"]), environment, projects: [project.id] };
      await services.apiTokenService.createApiTokenWithProjects(token, audit(member(project)));
    }
    applications.push({ name, project, environments });
  }],
  [1, async () => {
    const token = pick(await rows("select secret from api_tokens order by token_name"));
    if (token) await services.apiTokenService.delete(token.secret, audit(admin));
  }],
];

function strategy({ name }) {
  const split = ["blue", "green", "grey"].slice(0, chance(0.25) ? between(2, 3) : 0);
  return {
    ...(chance(0.75)
      ? { name: "flexibleRollout", parameters: { rollout: pick(["5", "25", "50", "100"]), stickiness: "default", groupId: name } }
      : { name: "default", parameters: {} }),
    title: chance(0.3) ? words(2) : undefined,
    constraints: chance(0.3) ? constraints() : [],
    segments: segments.length && chance(0.25) ? [popular(segments).id] : [],
    variants: split.map((name) => ({ name, weight: 0, weightType: "variable", stickiness: "default" })),
  };
}

async function addFlag() {
  const project = popular(projects);
  const flag = { name: unique(), description: words(5), type: pick(TYPES), impressionData: chance(0.15) };
  await flags.createFeatureToggle(project.id, flag, audit(member(project)));
  await announce();
}

async function announce() {
  await services.eventAnnouncerService.publishUnannouncedEvents();
  await settle();
}

// An action on one of the flags that meet a condition. New flags get most of the attention.
const onFlag = (condition, action, choose = popular) => async () => {
  const flag = choose(await rows(`select * from features f where ${condition} order by created_at desc, name`));
  if (!flag) return;
  const user = member(projects.find(({ id }) => id === flag.project));
  await action(flag, audit(user), user);
};
const onStrategy = (action) =>
  onFlag(`${ACTIVE} and exists (select from feature_strategies where feature_name = f.name)`, async (flag, by) => {
    const found = await rows("select * from feature_strategies where feature_name = $1 order by created_at, environment", flag.name);
    const { id, environment } = pick(found);
    await action(id, context(flag, environment), by, flag);
  });
const context = (flag, environment) => ({ projectId: flag.project, featureName: flag.name, environment });
const ACTIVE = "archived_at is null";
const UNLINKED = "not exists (select from dependent_features where f.name in (parent, child))";
// Unleash runs this job every minute. Here it runs daily, and before a flag leaves the job's reach.
const markOverdue = () => flags.updatePotentiallyStaleFeatures();

const WORK = [
  [20, addFlag],
  [16, onFlag(ACTIVE, (flag, by) => flags.createStrategy(strategy(flag), context(flag, popular(ENVIRONMENTS)), by))],
  [24, onFlag(ACTIVE, (flag, by) => flags.updateEnabled(flag.project, flag.name, pick(ENVIRONMENTS), chance(0.85), by, admin))],
  [7, onStrategy((id, place, by, flag) => flags.updateStrategy(id, strategy(flag), place, by))],
  [3, onStrategy((id, place, by) => flags.deleteStrategy(id, place, by))],
  [6, onFlag(ACTIVE, (flag, by) => services.featureTagService.addTag(flag.name, { type: pick(["simple", "team", "area"]), value: pick(WORDS) }, by))],
  [3, onFlag(ACTIVE, (flag, by, user) => services.favoritesService.favoriteFeature({ feature: flag.name, user }, by))],
  [2, onFlag(`${ACTIVE} and not stale`, ({ project, name }, by) =>
    flags.updateFeatureToggle(project, { name, description: words(7), type: pick(TYPES) }, name, by), pick)],
  [3, onFlag(ACTIVE, async (flag, by) => {
    await markOverdue();
    await flags.updateStale(flag.name, !flag.stale, by);
  }, pick)],
  [2, onFlag(`${ACTIVE} and exists (select from feature_lifecycles where feature = f.name and stage = 'live')`, (flag, by) =>
    services.featureLifecycleService.featureCompleted(flag.name, flag.project, { status: popular(["kept", "discarded"]) }, by), pick)],
  [7, onFlag(`${ACTIVE} and ${UNLINKED}`, async (flag, by, user) => {
    await markOverdue();
    await flags.archiveToggle(flag.name, user, by, flag.project);
    await announce();
  }, (found) => popular(found.reverse()))],
  [1, onFlag(`not ${ACTIVE}`, (flag, by) => flags.reviveFeature(flag.name, by).then(announce), pick)],
  [1, onFlag(`not ${ACTIVE}`, (flag, by) => flags.deleteFeature(flag.name, by), pick)],
  [2, onFlag(`${ACTIVE} and ${UNLINKED}`, async (flag) => {
    const { id } = pick(projects);
    if (id !== flag.project) await services.projectService.changeProject(id, flag.name, admin, flag.project, audit(admin));
  }, pick)],
  [1, onFlag(ACTIVE, (flag, by) => flags.cloneFeatureToggle(flag.name, flag.project, unique(), by).then(announce), (found) => popular(found.filter((f) => !f.stale)))],
  [1, onFlag(`${ACTIVE} and ${UNLINKED}`, async ({ name, project }, by) => {
    const others = `select name from features f where project = $1 and name <> $2 and ${ACTIVE} and ${UNLINKED} order by name`;
    const parent = pick(await rows(others, project, name));
    if (parent) await services.dependentFeaturesService.upsertFeatureDependency({ child: name, projectId: project }, { feature: parent.name }, admin, by);
  })],
  [5, () => services.userService.loginUserSSO({ email: popular(people).email }).then(settle)],
];

function act(actions) {
  let share = random() * actions.reduce((sum, [weight]) => sum + weight, 0);
  return actions.find(([weight]) => (share -= weight) < 0)[1]();
}

// What one application's client library sends. It knows a few of its project's flags.
async function report({ name: appName, project, environments }) {
  const environment = popular(environments.toReversed());
  const client = { appName, environment, instanceId: `${appName}-${environment}-${between(1, 2)}` };
  const known = await rows(
    `select name, enabled, (select variants from feature_strategies s where s.feature_name = f.name
       and s.environment = $2 and variants <> '[]' order by created_at, sort_order limit 1)
     from features f join feature_environments on feature_name = name and environment = $2
     where project = $1 and ${ACTIVE} order by enabled desc, f.created_at desc limit 6`,
    project.id,
    environment,
  );
  const toggles = {};
  for (const flag of known.filter(() => chance(0.8))) {
    const calls = Math.ceil(random() ** 3 * 4000);
    const yes = flag.enabled ? Math.round(calls * pick([0.05, 0.25, 0.5, 1])) : 0;
    const shown = (yes && flag.variants) || [];
    const variants = Object.fromEntries(shown.map(({ name }) => [name, between(0, Math.floor(yes / shown.length))]));
    toggles[flag.name] = { yes, no: calls - yes, variants };
  }
  const address = `198.51.100.${between(1, 200)}`;
  const registration = { projects: [project.id], strategies: ["default", "flexibleRollout"], started: new Date(), interval: 60000 };
  await services.clientInstanceService.registerClient({ ...client, ...registration, sdkVersion: "unleash-client-node:6.1.1" }, address);
  await services.clientMetricsServiceV2.registerClientMetrics({ ...client, bucket: { start: new Date(), stop: new Date(), toggles } }, address);
  await services.clientInstanceService.bulkAdd();
  await services.clientMetricsServiceV2.bulkAdd();
  await services.lastSeenService.store();
  await settle();
}

async function nightlyJobs() {
  await services.clientMetricsServiceV2.aggregateDailyMetrics();
  await services.clientInstanceService.announceUnannounced();
  await services.lastSeenService.cleanLastSeen();
  await markOverdue();
  await announce();
}

async function main() {
  await start();
  for (const step of [...Array(20).fill(addPerson), ...Array(12).fill(addProject)]) {
    await setClock(now + random() * 0.4 * HOUR);
    await step();
  }
  for (let midnight = END - DAYS * DAY; midnight < END; midnight += DAY) {
    const load = [0, 6].includes(new Date(midnight).getUTCDay()) ? 0.1 : 1;
    const times = (count, step) => Array.from({ length: count }, () => [midnight + (7 + random() * 12) * HOUR, step]);
    const reporting = applications.length ? some(applications, 1, 3) : [];
    const plan = [
      ...times(Math.round(load * between(3, 9)), () => act(ADMINISTRATION)),
      ...times(Math.round(load * between(25, 60)), () => act(WORK)),
      ...reporting.flatMap((application) => times(between(1, 6), () => report(application))),
    ];
    for (const [time, step] of plan.sort(([a], [b]) => a - b)) {
      await setClock(time);
      await step();
    }
    await setClock(midnight + DAY);
    await nightlyJobs();
  }
  await services.projectHealthService.setHealthRating();
  await services.projectService.statusJob();
  await settle();
  await dropClock();
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
