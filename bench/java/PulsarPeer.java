import java.util.ArrayList;
import java.util.List;
import java.util.NavigableMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import org.apache.bookkeeper.common.util.OrderedExecutor;
import org.apache.bookkeeper.mledger.ManagedLedgerException.MetaStoreException;
import org.apache.bookkeeper.mledger.MetadataCompressionConfig;
import org.apache.bookkeeper.mledger.impl.MetaStore.MetaStoreCallback;
import org.apache.bookkeeper.mledger.impl.MetaStoreImpl;
import org.apache.bookkeeper.mledger.proto.ManagedCursorInfo;
import org.apache.bookkeeper.mledger.proto.ManagedLedgerInfo;
import org.apache.bookkeeper.mledger.proto.ManagedLedgerInfo.LedgerInfo;
import org.apache.bookkeeper.mledger.proto.MessageRange;
import org.apache.pulsar.metadata.api.MetadataStore;
import org.apache.pulsar.metadata.api.MetadataStoreConfig;
import org.apache.pulsar.metadata.api.MetadataStoreFactory;
import org.apache.pulsar.metadata.api.Stat;

/**
 * Pulsar's own MetaStoreImpl, called as a broker calls it. An operation's arguments are the compression, and for one
 * that stores also the store's URL and whether requests are batched. Cursor writes add how many callers make how many.
 */
public final class PulsarPeer extends Peer {
    private final OrderedExecutor executor = OrderedExecutor.newBuilder().build();
    private final List<MetadataStore> stores = new ArrayList<>();

    public static void main(String[] args) {
        int status = 1;
        try {
            new PulsarPeer().serve();
            status = 0;
        } catch (Throwable e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(status); // Pulsar's threads would keep the JVM alive
    }

    @Override
    Operation prepare(String name, boolean cursor, byte[] payload, List<String> args) throws Exception {
        if (name.equals("disconnect")) {
            for (MetadataStore store : stores) {
                store.close();
            }
            stores.clear();
            return new Operation(System::nanoTime, 1, () -> 0);
        }
        MetaStoreImpl meta = open(args);
        if (cursor) {
            return prepareCursor(name, meta, meta.parseManagedCursorInfo(payload), args);
        }
        ManagedLedgerInfo info = meta.parseManagedLedgerInfo(payload);
        byte[] record = meta.compressLedgerInfo(info);
        Topic topic = new Topic(info);
        return switch (name) {
            case "encode" -> Operation.onThisThread(() -> meta.compressLedgerInfo(info).length);
            case "decode" -> Operation.onThisThread(() -> visit(meta.parseManagedLedgerInfo(record)));
            case "rollover" -> Operation.onThisThread(() -> meta.compressLedgerInfo(topic.rollOver()).length);
            case "store" -> storedRollovers(meta, topic);
            default -> throw new IllegalArgumentException(name);
        };
    }

    private MetaStoreImpl open(List<String> args) throws Exception {
        boolean stored = args.size() > 1;
        MetadataStoreConfig config =
                MetadataStoreConfig.builder().batchingEnabled(stored && Boolean.parseBoolean(args.get(2))).build();
        MetadataStore store = MetadataStoreFactory.create(stored ? args.get(1) : "memory:local", config);
        stores.add(store);
        MetadataCompressionConfig compression = new MetadataCompressionConfig(args.get(0), THRESHOLD);
        return new MetaStoreImpl(store, executor, compression, compression);
    }

    /** The cursor's message is ready, though a broker builds it from its set of ranges for each write. */
    private Operation prepareCursor(String name, MetaStoreImpl meta, ManagedCursorInfo info, List<String> args) {
        byte[] record = meta.compressCursorInfo(info);
        return switch (name) {
            case "encode" -> Operation.onThisThread(() -> meta.compressCursorInfo(info).length);
            case "decode" -> Operation.onThisThread(() -> visit(meta.parseManagedCursorInfo(record)));
            case "store" -> storedCursors(meta, info, Integer.parseInt(args.get(3)), Integer.parseInt(args.get(4)));
            default -> throw new IllegalArgumentException(name);
        };
    }

    /** A topic's ledgers, as ManagedLedgerImpl keeps them and makes a record of them. */
    private final class Topic {
        private final NavigableMap<Long, LedgerInfo> ledgers = new ConcurrentSkipListMap<>();
        private final long lastAtFirst;
        private final int growth;
        private int added;

        Topic(ManagedLedgerInfo info) {
            for (LedgerInfo l : info.getLedgerInfosList()) {
                ledgers.put(l.getLedgerId(), l);
            }
            lastAtFirst = ledgers.lastKey();
            growth = growth(ledgers.size());
        }

        ManagedLedgerInfo rollOver() {
            if (added == growth) {
                ledgers.tailMap(lastAtFirst, false).clear();
                added = 0;
            }
            added++;
            long id = ledgers.lastKey();
            long entries = 50_000 + random.nextInt(150_000);
            ledgers.put(id, new LedgerInfo()
                    .setLedgerId(id).setEntries(entries).setSize(915 * entries).setTimestamp(1_700_000_000_000L + id));
            long next = id + 1 + random.nextInt(4000);
            ledgers.put(next, new LedgerInfo().setLedgerId(next).setTimestamp(0));
            return new ManagedLedgerInfo().addAllLedgerInfos(ledgers.values());
        }
    }

    /** A callback that gives a node's new Stat. */
    private static final class Reply<T> extends CompletableFuture<Stat> implements MetaStoreCallback<T> {
        @Override
        public void operationComplete(T value, Stat stat) {
            complete(stat);
        }

        @Override
        public void operationFailed(MetaStoreException e) {
            completeExceptionally(e);
        }
    }

    private static Operation storedRollovers(MetaStoreImpl meta, Topic topic) {
        String name = topicName(0);
        Reply<ManagedLedgerInfo> created = new Reply<>();
        meta.getManagedLedgerInfo(name, true, null, created);
        Stat[] stat = {created.join()};
        return new Operation(System::nanoTime, 1, () -> {
            Reply<Void> reply = new Reply<>();
            meta.asyncUpdateLedgerIds(name, topic.rollOver(), stat[0], reply);
            stat[0] = reply.join();
            return stat[0].getVersion();
        });
    }

    private static Operation storedCursors(MetaStoreImpl meta, ManagedCursorInfo info, int callers, int calls) {
        List<CompletableFuture<Stat>> latest = new ArrayList<>();
        List<ManagedCursorInfo> cursors = new ArrayList<>();
        for (int caller = 0; caller < callers; caller++) {
            latest.add(CompletableFuture.completedFuture(null)); // a write without a Stat creates the node
            cursors.add(new ManagedCursorInfo().copyFrom(info));
        }
        return new Operation(System::nanoTime, callers * calls, () -> {
            for (int caller = 0; caller < callers; caller++) {
                latest.set(caller, write(meta, topicName(caller), cursors.get(caller), latest.get(caller), calls));
            }
            latest.forEach(CompletableFuture::join);
            return 0;
        });
    }

    /** Writes a cursor several times, each once the write before has been answered. */
    private static CompletableFuture<Stat> write(
            MetaStoreImpl meta, String topic, ManagedCursorInfo cursor, CompletableFuture<Stat> before, int times) {
        CompletableFuture<Stat> last = before;
        for (int i = 0; i < times; i++) {
            last = last.thenCompose(stat -> {
                Reply<Void> reply = new Reply<>();
                meta.asyncUpdateCursorInfo(topic, "sub", cursor, stat, reply);
                return reply;
            });
        }
        return last;
    }

    private static String topicName(int n) {
        return "acme/ns-" + n % 20 + "/persistent/topic-" + n;
    }

    private static long visit(ManagedLedgerInfo info) {
        long sum = 0;
        for (int i = 0; i < info.getLedgerInfosCount(); i++) {
            LedgerInfo l = info.getLedgerInfoAt(i);
            sum += l.getLedgerId() + l.getEntries() + l.getSize() + l.getTimestamp();
            if (l.hasOffloadContext()) {
                sum += l.getOffloadContext().getUidMsb() + l.getOffloadContext().getDriverMetadata().getName().length();
            }
        }
        return sum;
    }

    private static long visit(ManagedCursorInfo info) {
        long sum = 0;
        for (int i = 0; i < info.getIndividualDeletedMessagesCount(); i++) {
            MessageRange r = info.getIndividualDeletedMessageAt(i);
            sum += r.getLowerEndpoint().getLedgerId() + r.getUpperEndpoint().getEntryId();
        }
        return sum;
    }
}
