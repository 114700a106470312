import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.*;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.format.DateTimeFormatter;
import java.time.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.parquet.InternalReader;
import org.apache.iceberg.expressions.PathUtil;
import org.apache.iceberg.io.*;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.*;
import org.apache.iceberg.util.*;
import org.apache.iceberg.variants.*;

/**
 * Read.java [--check] METADATA_JSON: prints a table's rows as JSON Lines, read by Iceberg's Java library.
 * With --check, first compares the current snapshot's manifests with the Parquet files, and exits 1 on a mismatch.
 */
public class Read {
    static final Set<String> mismatches = new LinkedHashSet<>();

    public static void main(String[] args) throws Exception {
        boolean check = args.length == 2 && args[0].equals("--check");
        if (args.length != (check ? 2 : 1) || args[args.length - 1].startsWith("-")) {
            System.err.println("usage: Read.java [--check] METADATA_JSON");
            System.exit(2);
        }
        var table = new BaseTable(new StaticTableOperations(args[args.length - 1], io()), "table");
        if (check) {
            check(table);
            mismatches.forEach(System.err::println);
            if (!mismatches.isEmpty()) System.exit(1);
        }
        var mapper = JsonMapper.builder().enable(StreamWriteFeature.WRITE_BIGDECIMAL_AS_PLAIN).build();
        try (var rows = IcebergGenerics.read(table).build();
             var out = new BufferedWriter(new OutputStreamWriter(System.out, StandardCharsets.UTF_8))) {
            for (var row : rows) out.append(mapper.writeValueAsString(json(row))).append('\n');
        }
    }

    static FileIO io() {
        var hadoop = new Configuration();
        hadoop.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem"); // no .crc files
        return new org.apache.iceberg.hadoop.HadoopFileIO(hadoop);
    }

    static Object json(Object value) {
        var object = new LinkedHashMap<String, Object>();
        if (value instanceof org.apache.iceberg.data.Record row) {
            row.struct().fields().forEach(field -> object.put(field.name(), json(row.getField(field.name()))));
            return object;
        }
        if (value instanceof Map<?, ?> map) {
            map.forEach((k, v) -> object.put(String.valueOf(json(k)), json(v)));
            return object;
        }
        if (value instanceof VariantObject fields) {
            fields.fieldNames().forEach(name -> object.put(name, json(fields.get(name))));
            return object;
        }
        if (value instanceof List<?> list) return list.stream().map(Read::json).toList();
        if (value instanceof VariantArray array) return json(elements(array));
        if (value instanceof Variant variant) return json(variant.value());
        if (value instanceof VariantPrimitive<?> leaf) return json(switch (leaf.type()) {
            case DATE -> DateTimeUtil.dateFromDays((Integer) leaf.get());
            case TIME -> DateTimeUtil.timeFromMicros((Long) leaf.get());
            case TIMESTAMPTZ -> DateTimeUtil.timestamptzFromMicros((Long) leaf.get());
            case TIMESTAMPNTZ -> DateTimeUtil.timestampFromMicros((Long) leaf.get());
            case TIMESTAMPTZ_NANOS -> DateTimeUtil.timestamptzFromNanos((Long) leaf.get());
            case TIMESTAMPNTZ_NANOS -> DateTimeUtil.timestampFromNanos((Long) leaf.get());
            default -> leaf.get();
        });
        if (value instanceof ByteBuffer bytes) return json(ByteBuffers.toByteArray(bytes));
        if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
        if (value instanceof OffsetDateTime time) return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time);
        if (value instanceof LocalDateTime time) return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
        if (value instanceof LocalTime time) return DateTimeFormatter.ISO_LOCAL_TIME.format(time);
        return value == null || value instanceof Number || value instanceof Boolean ? value : value.toString();
    }

    static List<VariantValue> elements(VariantArray array) {
        return java.util.stream.IntStream.range(0, array.numElements()).mapToObj(array::get).toList();
    }

    static void expect(String what, Object stated, Object actual) {
        if (stated != null && !stated.equals(actual)) mismatches.add(what + ": stated " + stated + ", actual " + actual);
    }

    static void check(Table table) throws IOException {
        var snapshot = table.currentSnapshot();
        if (snapshot == null) return;
        var paths = new HashSet<String>();
        long records = 0;
        for (var manifest : snapshot.allManifests(table.io())) {
            expect(manifest.path() + ": size", manifest.length(), table.io().newInputFile(manifest.path()).getLength());
        }
        try (var tasks = table.newScan().includeColumnStats().planFiles()) {
            for (var task : tasks) {
                if (!paths.add(task.file().location())) mismatches.add(task.file().location() + ": listed twice");
                records += checkFile(table, task.file());
            }
        }
        expect("summary: total-records", snapshot.summary().get("total-records"), "" + records);
        expect("summary: total-data-files", snapshot.summary().get("total-data-files"), "" + paths.size());
    }

    static long checkFile(Table table, DataFile file) throws IOException {
        var schema = table.schema();
        var input = table.io().newInputFile(file.location());
        expect(file.location() + ": size", file.fileSizeInBytes(), input.getLength());
        var columns = new TreeMap<Integer, Column>();
        for (var field : TypeUtil.indexById(schema.asStruct()).values()) {
            if (!field.type().isNestedType()) columns.put(field.fieldId(), new Column(file, schema, field));
        }
        var spec = table.specs().get(file.specId());
        var partition = new PartitionKey(spec, schema);
        var order = Comparators.forType(spec.partitionType());
        long records = 0;
        try (CloseableIterable<StructLike> rows = Parquet.read(input).project(schema)
                .createReaderFunc(type -> InternalReader.create(schema, type)).build()) {
            for (var row : rows) {
                records++;
                walk(columns, -1, schema.asStruct(), row);
                partition.partition(row);
                if (order.compare(partition, file.partition()) != 0) mismatches.add(file.location() + ": a row of another partition");
            }
        }
        expect(file.location() + ": record count", file.recordCount(), records);
        columns.values().forEach(Column::finish);
        return records;
    }

    /** As in Parquet, a null or empty container counts as one null in each column below it. */
    static void walk(Map<Integer, Column> columns, int id, Type type, Object value) {
        if (!type.isNestedType()) {
            columns.get(id).add(value);
            return;
        }
        var fields = type.asNestedType().fields();
        for (int i = 0; i < fields.size(); i++) {
            Collection<?> items = List.of();
            if (value instanceof StructLike struct) items = Collections.singleton(struct.get(i, Object.class));
            else if (value instanceof Map<?, ?> map) items = i == 0 ? map.keySet() : map.values();
            else if (value instanceof List<?> list) items = list;
            for (Object item : items.isEmpty() ? Collections.singleton(null) : items) {
                walk(columns, fields.get(i).fieldId(), fields.get(i).type(), item);
            }
        }
    }

    /** One column of one file, beside what its manifest entry states. */
    static class Column {
        final DataFile file;
        final Types.NestedField field;
        final String name;
        final Object lower, upper;
        long values, nulls, nans;

        Column(DataFile file, Schema schema, Types.NestedField field) {
            this.file = file;
            this.field = field;
            name = file.location() + ": " + schema.findColumnName(field.fieldId());
            lower = bound(stated(file.lowerBounds()));
            upper = bound(stated(file.upperBounds()));
            if (isNaN(lower) || isNaN(upper)) mismatches.add(name + ": a bound is NaN");
        }

        <T> T stated(Map<Integer, T> metric) {
            return metric == null ? null : metric.get(field.fieldId());
        }

        Object bound(ByteBuffer bytes) {
            if (bytes == null || !field.type().isVariantType()) return Conversions.fromByteBuffer(field.type(), bytes);
            return Variant.from(bytes.slice().order(java.nio.ByteOrder.LITTLE_ENDIAN)).value();
        }

        void add(Object value) {
            values++;
            if (value == null) nulls++;
            else if (isNaN(value)) nans++;
            else if (value instanceof Variant variant) addVariant(List.of(), variant.value());
            else within(name, lower, value, upper);
        }

        /** A variant's bounds are an object whose keys are paths. */
        void addVariant(List<String> path, VariantValue value) {
            if (value instanceof VariantObject object) {
                for (String key : object.fieldNames()) {
                    var longer = new ArrayList<>(path);
                    longer.add(key);
                    addVariant(longer, object.get(key));
                }
            } else if (value instanceof VariantArray array) {
                elements(array).forEach(element -> addVariant(path, element));
            } else if (value.asPrimitive().get() != null && !isNaN(value.asPrimitive().get())) {
                String key = PathUtil.toNormalizedPath(path);
                within(name + " " + key, at(lower, key), value.asPrimitive().get(), at(upper, key));
            }
        }

        void finish() {
            expect(name + ": value count", stated(file.valueCounts()), values);
            expect(name + ": null count", stated(file.nullValueCounts()), nulls);
            expect(name + ": NaN count", stated(file.nanValueCounts()), nans);
        }
    }

    static Object at(Object bounds, String key) {
        var bound = bounds == null ? null : ((VariantObject) bounds).get(key);
        return bound == null ? null : bound.asPrimitive().get();
    }

    static boolean isNaN(Object value) {
        return value instanceof Number number && Double.isNaN(number.doubleValue());
    }

    static void within(String name, Object lower, Object value, Object upper) {
        if (lower != null && !ordered(lower, value)) mismatches.add(name + ": lower bound " + json(lower) + " excludes a value");
        if (upper != null && !ordered(value, upper)) mismatches.add(name + ": upper bound " + json(upper) + " excludes a value");
    }

    /** Whether a <= b. Values of unlike types, which only variants have, are never in order. */
    static boolean ordered(Object a, Object b) {
        if (a instanceof CharSequence x && b instanceof CharSequence y) return Comparators.charSequences().compare(x, y) <= 0;
        if (a instanceof ByteBuffer x && b instanceof ByteBuffer y) return Comparators.unsignedBytes().compare(x, y) <= 0;
        if (a instanceof UUID && b instanceof UUID) return a.toString().compareTo(b.toString()) <= 0; // unsigned
        if (a instanceof Boolean x && b instanceof Boolean y) return !x || y;
        if (!(a instanceof Number x && b instanceof Number y)) return false;
        if (a instanceof Float || a instanceof Double || b instanceof Float || b instanceof Double) {
            return Double.compare(x.doubleValue(), y.doubleValue()) <= 0;
        }
        return new BigDecimal(a.toString()).compareTo(new BigDecimal(b.toString())) <= 0;
    }
}
