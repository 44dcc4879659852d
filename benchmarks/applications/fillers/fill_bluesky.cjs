// Fills the Bluesky AppView's data plane with made-up records, through its indexing service and
// the service that it ships for bookmarks and mutes. Nothing is asked of the network.
const { BackgroundQueue, Database, MockBsync } = require("@atproto/bsky");
const { createBsyncClient } = require("@atproto/bsky/dist/bsync");
const { IndexingService } = require("@atproto/bsky/dist/data-plane/server/indexing");
const { Method, MuteOperation_Type } = require("@atproto/bsky/dist/proto/bsync_pb");
const { TID, cidForCbor, sha256RawToCid } = require("@atproto/common");
const { BlobRef, lexToIpld } = require("@atproto/lexicon");
const { AtUri } = require("@atproto/syntax");
const { createHash } = require("node:crypto");

const WORDS = "river garden coffee train morning paper cloud music bread window stone light".split(" ");

let draws = 0;
const bytes = () => createHash("sha256").update(`bluesky ${draws++}`).digest();
const random = () => bytes().readUInt32BE() / 2 ** 32;
const below = (limit) => Math.floor(random() * limit);
const chance = (share) => random() < share;
const any = (items) => items[below(items.length)];
const skewed = (items) => items[Math.floor(random() ** 2.5 * items.length)];
const take = (items) => items.splice(below(items.length), 1)[0];
const words = (most) => Array.from({ length: 1 + below(most) }, () => any(WORDS)).join(" ");
const picture = () => new BlobRef(sha256RawToCid(bytes()), "image/jpeg", 1000 + below(90000));
const strong = ({ uri, cid }) => ({ uri, cid });

let clock = Date.UTC(2025, 0, 1);
const tick = () => new Date((clock += 1000 + below(3600000))).toISOString();
const nextKey = () => TID.fromTime(Date.parse(tick()) * 1000, 0).toString();

const handles = new Map(); // stands in for the directory of identities, and for DNS
const resolver = {
  did: { resolveAtprotoData: async (did) => ({ handle: handles.get(did) }) },
  handle: { resolve: async (handle) => [...handles].find(([, own]) => own === handle)[0] },
};
const db = new Database({}); // the driver reads libpq's variables
const background = new BackgroundQueue(db);
const indexer = new IndexingService(db, resolver, background);
let bsync;

const people = [];
const [profiles, posts, likes, reposts, follows, blocks] = [[], [], [], [], [], []];
const [lists, members, gates, bookmarks] = [[], [], [], []];

// What the firehose's subscriber does with each commit.
async function commit(did, indexing) {
  await indexing;
  await indexer.setCommitLastSeen(did, sha256RawToCid(bytes()), nextKey());
  await background.processAll();
}

async function write(action, did, uri, record) {
  const cid = await cidForCbor(lexToIpld(record));
  await commit(did, indexer.indexRecord(uri, cid, record, action, new Date(clock).toISOString()));
  return { did, uri: uri.toString(), key: uri.rkey, cid: cid.toString(), record };
}

function create(did, type, fields, key = nextKey()) {
  const $type = `app.bsky.${type}`;
  // The client dates a record, and some clients' clocks run fast.
  const createdAt = new Date(clock + (chance(0.15) ? below(90000) : -below(5000))).toISOString();
  return write("create", did, AtUri.make(did, $type, key), { $type, createdAt, ...fields });
}

async function edit(item, fields) {
  const record = { ...item.record, ...fields };
  Object.assign(item, await write("update", item.did, new AtUri(item.uri), record));
}

async function remove(item) {
  if (item) await commit(item.did, indexer.deleteRecord(new AtUri(item.uri)));
}

// Clients offer to like, repost, follow or block something only once.
async function once(made, did, type, fields) {
  const target = ({ subject, list }) => `${subject.uri ?? subject} ${list}`;
  const repeated = made.some((item) => item.did === did && target(item.record) === target(fields));
  if (!repeated && fields.subject !== did) made.push(await create(did, type, fields));
}

async function join() {
  const did = `did:plc:${sha256RawToCid(bytes()).toString().slice(-24)}`;
  handles.set(did, `${any(WORDS)}${people.length}.test`);
  people.push(did);
  await indexer.indexHandle(did, tick(), true);
  if (chance(0.1)) return;
  const fields = { displayName: words(2) };
  if (chance(0.7)) fields.description = words(9);
  if (chance(0.8)) fields.avatar = picture();
  if (chance(0.4)) fields.banner = picture();
  profiles.push(await create(did, "actor.profile", fields, "self"));
}

function embed() {
  const kind = random();
  if (kind < 0.15) {
    const image = () => ({ image: picture(), alt: chance(0.6) ? words(5) : "" });
    return { $type: "app.bsky.embed.images", images: Array.from({ length: 1 + below(4) }, image) };
  }
  if (kind < 0.27) {
    const uri = `https://example.com/${any(WORDS)}/${below(1000)}`;
    const external = { uri, title: words(4), description: words(9) };
    if (chance(0.7)) external.thumb = picture();
    return { $type: "app.bsky.embed.external", external };
  }
  if (kind < 0.42 && posts.length) {
    const quoted = skewed(posts);
    quoted.quoted = true;
    return { $type: "app.bsky.embed.record", record: strong(quoted) };
  }
}

async function post(did) {
  const [fields, embedded] = [{ text: words(14) }, embed()];
  if (embedded) fields.embed = embedded;
  if (chance(0.8)) fields.langs = [skewed(["en", "pt", "ja", "de"])];
  if (chance(0.15)) fields.tags = [any(WORDS)];
  if (chance(0.1)) {
    const features = [{ $type: "app.bsky.richtext.facet#mention", did: skewed(people) }];
    const mention = `@${handles.get(features[0].did)}`;
    fields.text = `${mention} ${fields.text}`;
    fields.facets = [{ index: { byteStart: 0, byteEnd: mention.length }, features }];
  }
  if (posts.length && chance(0.45)) {
    const parent = chance(0.5) ? skewed(posts) : any(posts.slice(-15));
    fields.reply = { parent: strong(parent), root: parent.record.reply?.root ?? strong(parent) };
  }
  const made = await create(did, "feed.post", fields);
  posts.push(made);
  if (!fields.reply && chance(0.22)) {
    const allow = [{ $type: `app.bsky.feed.threadgate#${any(["following", "follower"])}Rule` }];
    gates.push(await create(did, "feed.threadgate", { post: made.uri, allow }, made.key));
  }
  if (chance(0.12)) {
    const embeddingRules = [{ $type: "app.bsky.feed.postgate#disableRule" }];
    gates.push(await create(did, "feed.postgate", { post: made.uri, embeddingRules }, made.key));
  }
}

async function deletePost() {
  const doomed = any(posts);
  // The application would drop its quotes and leave their count behind, which is real drift.
  if (doomed.quoted) return;
  posts.splice(posts.indexOf(doomed), 1);
  await remove(doomed);
  for (const gate of gates.filter(({ record }) => record.post === doomed.uri)) {
    gates.splice(gates.indexOf(gate), 1);
    await remove(gate);
  }
}

function reaction() {
  if (reposts.length && chance(0.15)) {
    const via = any(reposts);
    return { subject: via.record.subject, via: strong(via) };
  }
  return { subject: strong(chance(0.6) ? skewed(posts) : any(posts.slice(-30))) };
}

async function startList(did) {
  const purpose = `app.bsky.graph.defs#${skewed(["curatelist", "modlist"])}`;
  const fields = { name: words(3), purpose };
  if (chance(0.6)) fields.description = words(8);
  if (chance(0.4)) fields.avatar = picture();
  lists.push(await create(did, "graph.list", fields));
}

function addMember() {
  const list = skewed(lists);
  return once(members, list.did, "graph.listitem", { list: list.uri, subject: any(people) });
}

async function bookmark(actorDid) {
  const subject = strong(skewed(posts));
  if (bookmarks.some((made) => made.actorDid === actorDid && made.uri === subject.uri)) return;
  const item = { actorDid, namespace: "app.bsky.bookmark.defs#bookmark", key: nextKey() };
  const payload = Buffer.from(JSON.stringify({ $type: item.namespace, subject }));
  await bsync.putOperation({ ...item, method: Method.CREATE, payload });
  bookmarks.push({ ...item, uri: subject.uri });
}

async function dropBookmark() {
  if (bookmarks.length) await bsync.putOperation({ ...take(bookmarks), method: Method.DELETE });
}

async function mute(actorDid, subject) {
  const type = MuteOperation_Type.ADD;
  if (subject !== actorDid) await bsync.addMuteOperation({ type, actorDid, subject });
}

// Each with how often it happens.
const ACTIONS = [
  [4, join],
  [40, post],
  [70, (did) => once(likes, did, "feed.like", reaction())],
  [20, (did) => once(reposts, did, "feed.repost", reaction())],
  [40, () => once(follows, any(people), "graph.follow", { subject: skewed(people) })],
  [4, (did) => once(blocks, did, "graph.block", { subject: any(people) })],
  [3, startList],
  [12, addMember],
  [12, bookmark],
  [3, (did) => mute(did, chance(0.7) ? any(people) : any(lists).uri)],
  [3, () => edit(any(profiles), { displayName: words(2), description: words(9) })],
  [1, () => edit(any(lists), { name: words(3) })],
  [3, deletePost],
  [12, () => remove(take(any([likes, likes, reposts, follows, follows, members])))],
  [2, () => remove(take(any([gates, gates, blocks])))],
  [2, dropBookmark],
].flatMap(([weight, action]) => Array(weight).fill(action));

async function main() {
  await db.migrateToLatestOrThrow();
  const service = await MockBsync.create(db, { host: "127.0.0.1", port: 0 });
  const baseUrl = `http://127.0.0.1:${service.server.address().port}`;
  bsync = createBsyncClient({ baseUrl, httpVersion: "1.1" });

  for (let n = 0; n < 60; n++) await join();
  for (let n = 0; n < 10; n++) await post(skewed(people));
  await startList(people[0]);
  for (let n = 0; n < 3000; n++) await any(ACTIONS)(skewed(people));
  for (let n = 0; n < 25; n++) {
    const muted = any(posts);
    await mute(muted.did, (muted.record.reply?.root ?? muted).uri);
  }
  for (let n = 0; n < 5; n++) await indexer.updateActorStatus(any(people), false, "deactivated");

  service.server.closeAllConnections();
  await service.destroy();
  await db.close();
}

main();
