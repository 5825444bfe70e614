//! The English of programmers: words that only hold a question together, usual abbreviations, and words for one thing.

use crate::words::stem;
use foldhash::HashMap;
use std::sync::LazyLock;

const FILLERS: &str = "a about after against all an and any are as at be been before being between both but by can \
    code could did do does done during each either for from get gets got happen happens has have how i if \
    implementation implemented implements in inside instead into is it its like logic made make makes many may me \
    much my not of off on once one only onto or other our out over per s same should so some such than that the \
    their them then there these they this those through to too under until up upon us use used uses using via was \
    way we were what when where whether which while who why will with within without work works would you your";

/// Each group is one word in several lengths.
const SPELLINGS: &str = "address addr, administrator admin, allocate alloc, application app, argument arg args, \
    asynchronous asynchronously async, attribute attr, authentication authenticate auth, authorization auth, \
    average avg, boolean bool, buffer buf, calculate calc, callback cb, certificate cert, channel chan, \
    character char, column col, command cmd, compare cmp, configuration config conf cfg, connection conn, \
    constant const, context ctx, control ctrl, convert conv, database db, declaration decl, definition def, \
    delete del, dependency dep, destination dest dst, device dev, dictionary dict, difference diff, directory dir, \
    document documentation doc, duplicate dup, element elem, environment env, error err, evaluate eval, \
    execute exec, expression expr, extension ext, filesystem fs, format fmt, function func fn, generate gen, \
    header hdr, identifier id, image img, index idx, information info, initialize initialise init, integer int, \
    interrupt irq, iterator iter, javascript js, length len, library lib, manager mgr, maximum max, memory mem, \
    message msg, metadata meta, minimum min, multiple multi, network net, number num, object obj, operation op, \
    option opt, package pkg, packet pkt, parameter param, password passwd pwd, pointer ptr, position pos, \
    previous prev, process proc, property prop, protocol proto, random rand, receive recv, reference ref, \
    repository repo, request req, response res resp, schedule sched, sequence seq, socket sock, source src, \
    specification spec, statement stmt, statistics stats, string str, synchronize synchronization synchronous sync, \
    system sys, template tmpl, temporary temp tmp, terminal tty term, transaction tx txn, utility util, value val, \
    variable var, vector vec, websocket ws, windows win, serialize serialise, normalize normalise, color colour";

const SYNONYMS: &str = "add append insert, allow permit, begin start, build create construct, cancel abort, \
    check validate verify, choose select pick, close shutdown stop, combine merge join, compress zip gzip deflate, \
    convert transform, copy clone, deny reject refuse, deserialize decode unmarshal parse, \
    serialize encode marshal, error exception failure, crash panic, expire ttl timeout, timeout deadline, \
    find search lookup, folder directory, hash digest checksum, limit max cap, limit throttle, load read, \
    lock mutex, login signin authenticate, credentials password, print display show output, remove delete erase, \
    discard drop evict, retry attempt, run execute invoke, save store persist write, send emit dispatch, \
    setting option config, size length, sort order, text string, url uri, wait delay sleep, worker thread, \
    job task, list array, map dictionary, listener observer subscriber, hook callback, plugin extension, \
    download fetch, reuse pool, escape sanitize, concurrent parallel, logging logger, cleanup dispose release, \
    accept receive, acquire obtain take, adapter wrapper bridge, alias rename, allocate reserve, annotation decorator, \
    assert expect ensure, attach bind register, automatic auto, backend driver provider, backoff retry, \
    backup snapshot checkpoint, batch bulk, binary byte, block chunk, boot startup init, bounded limited capacity, \
    broadcast publish notify, cache memoize, call invoke, catch rescue recover, change modify update, clear reset, \
    column field, compare equal, compile build, complete finish done, compute calculate, corrupt damaged invalid, \
    count counter, create new make, custom user, date time, deadline expire, decompress inflate unzip, \
    default fallback, define declare, destroy free dispose, detect discover probe, disable suppress, disk file, \
    dump export, empty blank, encrypt cipher crypto, enqueue push, dequeue pop, entry record item, \
    environment runtime, event signal, evict expire purge, exclude skip ignore omit, exit quit terminate, \
    extract parse, field property attribute, filter predicate, flag option switch, flush drain, format render, \
    frame packet, generate produce, generic parameterized, graceful shutdown, group category, handshake negotiate, \
    heartbeat ping keepalive, hide redact mask, identifier key, incoming inbound, outgoing outbound, \
    indent pretty, inherit extend subclass, inspect debug, interceptor middleware, interval period periodic, \
    iterate traverse walk visit scan, iterator cursor, kill terminate, language locale i18n, lazy defer, \
    level severity, lexer tokenizer scanner, link url, lookup resolve, measure metric, migrate upgrade, \
    mock fake stub, monitor watch observe, nested child, notify alert, null nil none, overwrite replace override, \
    pause suspend, pattern regex regexp glob, permission privilege access, picture image photo, pipeline chain, \
    prefetch preload, priority weight, progress status, queue channel, quote escape, range interval, \
    redirect forward, reload refresh, repair recover restore, repeat loop, reply response, report log, \
    resize scale, revert rollback undo, rotate roll, schedule timer cron, secret key, secure tls ssl, \
    signature sign, split divide, stack backtrace traceback, statistics metric, status state, subscribe listen, \
    suggest complete hint, transaction commit, trim strip, truncate shorten, type kind, unique distinct dedupe, \
    usage help, user account, warn warning, whitespace space, wildcard glob, write output, read input";

static KINDRED: LazyLock<HashMap<String, Vec<(String, f32)>>> = LazyLock::new(|| {
    let mut kindred: HashMap<String, Vec<(String, f32)>> = HashMap::default();
    for (groups, weight) in [(SPELLINGS, 0.8), (SYNONYMS, 0.45)] {
        for group in groups.split(',') {
            let terms: Vec<String> = group.split_whitespace().map(stem).collect();
            for term in &terms {
                kindred.entry(term.clone()).or_default().extend(terms.iter().map(|other| (other.clone(), weight)));
            }
        }
    }
    kindred
});

pub fn is_filler(word: &str) -> bool {
    FILLERS.split_ascii_whitespace().any(|filler| filler.eq_ignore_ascii_case(word))
}

/// The terms that may stand for this one, each with how far it does.
pub fn of(term: &str) -> Vec<(String, f32)> {
    KINDRED.get(term).cloned().unwrap_or_default()
}
