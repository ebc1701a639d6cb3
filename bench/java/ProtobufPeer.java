import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import java.util.ArrayList;
import java.util.List;
import ledgermeta.v1.Ledger.LedgerInfo;
import ledgermeta.v1.Ledger.ManagedCursorInfo;
import ledgermeta.v1.Ledger.ManagedLedgerInfo;
import ledgermeta.v1.Ledger.MessageRange;

/**
 * Generated protobuf-java, and zstd-jni at level 3, with reused contexts and buffers. Ledgers are
 * kept as messages that remember their sizes.
 */
public final class ProtobufPeer extends Peer {
    private static final int ENVELOPE = 13;

    private final ZstdCompressCtx compressor = new ZstdCompressCtx().setLevel(3);
    private final ZstdDecompressCtx expander = new ZstdDecompressCtx();
    private final byte[] plain = new byte[16 << 20];
    private final byte[] packed = new byte[16 << 20];

    public static void main(String[] args) throws Exception {
        new ProtobufPeer().serve();
    }

    @Override
    Operation prepare(String name, boolean cursor, byte[] payload, List<String> args) throws Exception {
        if (name.equals("decode")) {
            return Operation.onThisThread(decoding(cursor, payload));
        }
        if (cursor) {
            ManagedCursorInfo message = ManagedCursorInfo.parseFrom(payload);
            return Operation.onThisThread(() -> encode(message.toBuilder().build()));
        }
        List<LedgerInfo> ledgers = new ArrayList<>(ManagedLedgerInfo.parseFrom(payload).getLedgerInfoList());
        int length = ledgers.size();
        boolean rollsOver = name.equals("rollover");
        return Operation.onThisThread(() -> {
            if (rollsOver) {
                rollOver(ledgers, length);
            }
            return encode(ManagedLedgerInfo.newBuilder().addAllLedgerInfo(ledgers).build());
        });
    }

    private Work decoding(boolean cursor, byte[] payload) {
        if (payload.length <= THRESHOLD) {
            return () -> visit(cursor, payload, payload.length);
        }
        byte[] body = compressor.compress(payload);
        return () -> visit(cursor, plain, expander.decompressByteArray(plain, 0, plain.length, body, 0, body.length));
    }

    private void rollOver(List<LedgerInfo> ledgers, int length) {
        if (ledgers.size() == length + growth(length)) {
            ledgers.subList(length, ledgers.size()).clear();
        }
        long id = ledgers.get(ledgers.size() - 1).getLedgerId();
        long entries = 50_000 + random.nextInt(150_000);
        ledgers.set(ledgers.size() - 1, LedgerInfo.newBuilder()
                .setLedgerId(id).setEntries(entries).setSize(915 * entries).setTimestamp(1_700_000_000_000L + id).build());
        ledgers.add(LedgerInfo.newBuilder().setLedgerId(id + 1 + random.nextInt(4000)).setTimestamp(0).build());
    }

    private long encode(MessageLite message) throws Exception {
        int size = message.getSerializedSize();
        message.writeTo(CodedOutputStream.newInstance(plain, 0, size));
        return size <= THRESHOLD ? size : ENVELOPE + compressor.compressByteArray(packed, 0, packed.length, plain, 0, size);
    }

    private static long visit(boolean cursor, byte[] payload, int size) throws Exception {
        long sum = 0;
        if (cursor) {
            for (MessageRange r : ManagedCursorInfo.parser().parseFrom(payload, 0, size).getIndividualDeletedMessagesList()) {
                sum += r.getLowerEndpoint().getLedgerId() + r.getUpperEndpoint().getEntryId();
            }
            return sum;
        }
        for (LedgerInfo l : ManagedLedgerInfo.parser().parseFrom(payload, 0, size).getLedgerInfoList()) {
            sum += l.getLedgerId() + l.getEntries() + l.getSize() + l.getTimestamp();
            if (l.hasOffloadContext()) {
                sum += l.getOffloadContext().getUidMsb() + l.getOffloadContext().getDriverMetadata().getName().length();
            }
        }
        return sum;
    }
}
