// What each scenario says, and how its result is drawn. draw is given one side's result, then the results of
// both sides, so that the two share a scale.

import { axis, bars, histogram, lanes, legend, squares, timeline } from "./charts.js";
import { call, el, number, plural, size, sleep } from "./dom.js";

const note = (...text) => el("p.note", {}, text.flat());
const queries = (n) => plural(n, "database query", "database queries");
const count = (items, test) => items.filter(test).length;

export const penetration = {
  route: "penetration",
  title: "Cache penetration",
  explanation:
    "An id that does not exist is never cached, so every read of one goes through to the database. A Bloom filter turns away ids that were never created, and a short-lived marker covers those that slip past it.",
  wrong: "100 reads of absent ids. A miss in Redis is a query, and finding nothing leaves no trace.",
  right: "The same 100 reads, behind a filter. Ten are of one deleted product, which the filter still holds.",
  draw({ reads, queries: made, marker }) {
    const tones = { database: "bad", filter: "good", redis: "info", local: "info" };
    const of = (tone) => count(reads, ({ tier }) => tones[tier] === tone);
    return {
      figure: made,
      caption: `${queries(made)} for ${reads.length} reads`,
      drawing: [
        squares("What answered each read", 20, reads.map(({ id, tier }) => ({ tone: tones[tier], title: `id ${id}: ${tier}` }))),
        legend(["bad", `Database: ${of("bad")}`], ["good", `Bloom filter says absent: ${of("good")}`], ["info", `Marker: ${of("info")}`]),
        note("For the deleted product, Redis now holds ", marker ? el("code", {}, marker) : "nothing", "."),
      ],
    };
  },
};

export const stampede = {
  route: "stampede",
  title: "Cache stampede",
  explanation:
    "When a popular key expires, every reader misses at once and each runs the same query. With a lease in Redis, one reader across all replicas loads the value, and the others wait for it.",
  wrong: "20 readers on two replicas. Each does GET, then a query, then SET.",
  right: "20 readers on two replicas. The first takes the lease, and the rest share its result.",
  draw(result, results, naive) {
    const began = ({ reads }) => Math.min(...reads.map(({ start }) => start));
    const longest = Math.max(...results.flatMap((r) => r.reads.map(({ end }) => end - began(r))));
    const place = (at) => (at - began(result)) / longest;
    const scaled = (spans) => spans.map(({ start, end }) => ({ start: place(start), end: place(end) })).sort((a, b) => a.end - b.end);
    return {
      figure: result.queries.length,
      caption: `${queries(result.queries.length)} for ${result.reads.length} reads`,
      drawing: [
        ...lanes("Readers waiting", "idle", scaled(result.reads)),
        ...lanes("Database queries", naive ? "bad" : "good", scaled(result.queries)),
        axis("0", `${number(longest / 2)} ms`, `${number(longest)} ms`),
      ],
    };
  },
};

export const avalanche = {
  route: "avalanche",
  title: "Cache avalanche",
  explanation:
    "Keys that are written together with one TTL expire together, and the database gets all of their reads in the same moment. Adding a random share of the policy's jitter to each TTL spreads that load out.",
  wrong: "20 keys are cached at once, each for the policy's base TTL.",
  right: "20 keys are cached at once, each for the base TTL plus jitter.",
  draw({ base, jitter, ttls }, _, naive) {
    const counts = Array(12).fill(0);
    const width = (jitter || counts.length) / counts.length;
    for (const ttl of ttls) counts[Math.min(Math.max(Math.floor((ttl - base) / width), 0), counts.length - 1)]++;
    const most = Math.max(...counts);
    return {
      figure: most,
      caption: `of ${ttls.length} keys expire in the busiest ${number(width, 2)} s`,
      drawing: [
        histogram(`Keys by TTL: ${counts.join(", ")}`, naive ? "bad" : "good", counts, ttls.length),
        axis(...[0, 6, 12].map((bin) => `${number(base + bin * width, 1)} s`)),
        note(`Read back from Redis: shortest TTL ${number(Math.min(...ttls))} s, longest ${number(Math.max(...ttls))} s.`),
      ],
    };
  },
};

export const overselling = {
  route: "stock/race",
  title: "Overselling",
  explanation:
    "Between one buyer's GET and SET, the others read the same stock, so all of them are told yes. A script checks and takes the units in one step that Redis never interleaves with another.",
  wrong: "20 buyers at once. Each does GET, looks up the price, then SETs the stock less one.",
  right: "20 buyers at once. Each runs the shop's stock script, then looks up the price.",
  draw({ units, sold, served, left }) {
    let taken = 0;
    const buyers = served.map((got, i) => {
      const [tone, fate] = !got ? ["idle", "sold out"] : ++taken <= units ? ["good", "got a unit"] : ["bad", "oversold"];
      return { tone, text: i + 1, title: `Buyer ${i + 1}: ${fate}` };
    });
    const of = (wanted) => count(buyers, ({ tone }) => tone === wanted);
    return {
      figure: sold,
      caption: `units sold from a stock of ${units}`,
      drawing: [
        squares("What each buyer was told", 10, buyers),
        legend(["good", `Got a unit: ${of("good")}`], ["bad", `Sold a unit that does not exist: ${of("bad")}`], ["idle", `Told sold out: ${of("idle")}`]),
        note(`Redis now shows a stock of ${left}.`),
      ],
    };
  },
};

export const rateLimit = {
  route: "rate-limit",
  title: "Rate limit",
  explanation:
    "A limit that each replica counts for itself multiplies with the replicas, so a flood walks through it. One count in Redis holds for all of them, and tells the client when to come back.",
  wrong: "70 requests to two replicas. Each allows 60 a minute, counted in its own memory.",
  right: "70 requests to two replicas. They share 60 a minute, counted in Redis.",
  draw({ limit, passed, refused, requests }, _, naive) {
    const [first, last] = [requests[0], requests.at(-1)];
    let admitted = 0;
    const marks = requests.map(({ at, status }, i) => {
      if (status === 200) admitted++;
      return {
        at: (at - first.at) / (last.at - first.at),
        height: admitted / requests.length,
        tone: status !== 200 ? "idle" : admitted > limit ? "bad" : "good",
        title: `Request ${i + 1}: ${status}`,
      };
    });
    const within = Math.min(passed, limit);
    return {
      figure: passed,
      caption: `of ${requests.length} requests passed, and ${refused} got 429`,
      drawing: [
        timeline("Requests passed so far, over time", marks, { height: limit / requests.length, text: `limit ${limit}` }),
        axis("0", `${number(last.at - first.at)} ms`),
        legend(["good", `Passed: ${within}`], ["bad", `Passed over the limit: ${passed - within}`], ["idle", `Refused: ${refused}`]),
        naive ? note("Neither replica saw more than half of the flood.") : note("The last answer had ", el("code", {}, `Retry-After: ${last.retryAfter}`), "."),
      ],
    };
  },
};

/** Reports, for as long as it is on the page, whether a scan has unlinked the big hash. */
function watchScan(naive) {
  const status = el("p.note.watch", {}, "Watching for the next scan…");
  (async () => {
    const began = Date.now();
    for (let ttl = Infinity; ; ) {
      const asked = Date.now();
      await sleep(1000);
      if (!status.isConnected) return;
      const state = await call("GET", "/api/scenarios/big-key").catch((error) => error);
      const waited = number((Date.now() - began) / 1000);
      if (state instanceof Error) {
        status.textContent = state.message;
      } else if (state.hashTTL > 0) {
        ttl = state.hashTTL;
        status.textContent = naive
          ? `Still there after ${waited} s. A scan whose policy says Unlink under mall:big: will remove it.`
          : `${state.parts} small hashes are there.`;
      } else {
        const fate = ttl * 1000 <= Date.now() - asked ? "Expired, with no scan to unlink it," : "Unlinked";
        status.textContent = naive ? `${fate} after ${waited} s.` : `The big hash is gone, and ${state.parts} small hashes remain.`;
        status.classList.add("done");
        return;
      }
    }
  })();
  // A line that changes every second would keep a screen reader talking.
  status.ariaLive = "off";
  return status;
}

export const bigKey = {
  route: "big-key",
  title: "Big keys",
  explanation:
    "Reading, moving or expiring one huge key stalls every other client, so the operator's scan unlinks it where the policy says so. The same data in many small hashes stays under the limit, and packs tighter too.",
  wrong: "20,000 fields go into the one hash mall:big:hash.",
  right: "The same 20,000 fields go into 200 hashes under the same prefix.",
  draw({ keys, total, largest, limit }, _, naive) {
    const tone = largest.fields > limit ? "bad" : "good";
    const rows = [
      { label: "Fields in the largest key", value: largest.fields, tone },
      { label: "A scan's default limit for a hash", value: limit, tone: "idle" },
    ];
    return {
      figure: largest.fields,
      caption: `fields in the largest key (${size(largest.bytes)})`,
      drawing: [bars(rows, total.fields), note(`MEMORY USAGE of ${plural(keys, "the one key", `all ${keys} keys`)}: ${size(total.bytes)}.`), watchScan(naive)],
    };
  },
};

export const hotKey = {
  route: "hot",
  title: "Hot keys",
  explanation:
    "One popular key puts all of its load on one Redis thread, however many shards there are. An in-process tier absorbs the reads, and Redis tells it when the value changes.",
  wrong: "500 reads of one key and 20 of others, each a GET, while MONITOR counts.",
  right: "The same reads through the in-process tier, while MONITOR counts.",
  draw({ tiers, keys }, results) {
    const most = Math.max(1, ...results.flatMap((r) => r.keys.map(({ requests }) => requests)));
    const [local, redis, reads] = [tiers.local ?? 0, tiers.redis ?? 0, Object.values(tiers).reduce((a, b) => a + b)];
    const hot = keys.find((key) => key.hot);
    return {
      figure: redis,
      caption: `of ${reads} reads went to Redis`,
      drawing: [
        bars(keys.map(({ key, requests, hot }) => ({ label: key, value: requests, tone: hot ? "bad" : "good", note: hot ? "hot:" : "" })), most),
        note(`${local} stayed in process. The detection run `, hot ? ["names ", el("code", {}, hot.key)] : "finds no hot key", "."),
      ],
    };
  },
};
