import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.LongSupplier;

/**
 * A peer that times its own operations. It answers each line of its input, whose words are divided by tabs.
 *
 * <ul>
 *   <li>"OPERATION IS-CURSOR FILE ARGS..." prepares an operation on the file's protobuf, and warms it up.
 *       The answer is its ID, and its result: a record's size, or the sum of a visit.
 *   <li>"turn ID NANOS" repeats an operation for that long. The answer is the nanoseconds for one item.
 * </ul>
 */
abstract class Peer {
    /** A smaller payload is not compressed. */
    static final int THRESHOLD = 16 << 10;

    private static final long WARM_UP_NANOS = 1_500_000_000L;
    private static volatile long sink;

    private static final PrintStream answers = System.out;

    static {
        System.setOut(System.err); // libraries may log there
    }

    final Random random = new Random(2);

    interface Work {
        long run() throws Exception;
    }

    record Operation(LongSupplier clock, int items, Work work) {
        /** The thread's processor time leaves the garbage collector's out, which favours the peer. */
        static Operation onThisThread(Work work) {
            return new Operation(ManagementFactory.getThreadMXBean()::getCurrentThreadCpuTime, 1, work);
        }

        double time(long nanos) throws Exception {
            long start = clock.getAsLong();
            long runs = 0;
            long sum = 0;
            // Growing batches keep the clock out of short operations.
            for (long batch = 1; clock.getAsLong() - start < nanos; runs += batch, batch = runs / 8 + 1) {
                for (long i = 0; i < batch; i++) {
                    sum += work.run();
                }
            }
            sink = sum;
            return (double) (clock.getAsLong() - start) / (runs * items);
        }
    }

    abstract Operation prepare(String name, boolean cursor, byte[] payload, List<String> args) throws Exception;

    /** Returns how many ledgers a list may gain before it is cut back. The Go side has the same rule. */
    static int growth(int length) {
        return Math.min(512, length / 10 + 1);
    }

    final void serve() throws Exception {
        List<Operation> operations = new ArrayList<>();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            List<String> words = List.of(line.split("\t"));
            if (words.get(0).equals("turn")) {
                answers.println(operations.get(Integer.parseInt(words.get(1))).time(Long.parseLong(words.get(2))));
                continue;
            }
            Operation operation = prepare(words.get(0), Boolean.parseBoolean(words.get(1)),
                    Files.readAllBytes(Path.of(words.get(2))), words.subList(3, words.size()));
            long result = operation.work().run();
            operation.time(WARM_UP_NANOS);
            answers.println(operations.size() + " " + result);
            operations.add(operation);
        }
    }
}
