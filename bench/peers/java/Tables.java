import java.io.File;
import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.apache.iceberg.avro.AvroSchemaUtil;
import org.apache.iceberg.hadoop.HadoopTables;

/** Tables TABLE AVSC: makes the empty table, so that the peer is not timed for that. */
final class Tables {
    private static final HadoopTables TABLES = new HadoopTables(new Configuration());

    public static void main(String[] args) throws IOException {
        create(args[0], new File(args[1]));
        System.exit(0);
    }

    static Table load(String location) {
        return TABLES.load(location);
    }

    private static void create(String location, File avsc) throws IOException {
        var avro = new org.apache.avro.Schema.Parser().parse(avsc);
        for (var field : avro.getFields()) {
            var type = field.schema().isUnion() ? field.schema().getTypes().get(1) : field.schema();
            // Without this, Iceberg maps an Avro instant to a timestamp that has no zone.
            if (field.name().endsWith("_at")) type.addProp(AvroSchemaUtil.ADJUST_TO_UTC_PROP, true);
        }
        Table table = TABLES.create(AvroSchemaUtil.toIceberg(avro), PartitionSpec.unpartitioned(), Map.of(
                "format-version", "2",
                "write.parquet.compression-codec", "zstd",
                "write.parquet.compression-level", "3"), location);
        // Spark's from_json can only yield optional list elements and map values.
        table.updateSchema().makeColumnOptional("items.element").makeColumnOptional("tags.value").commit();
    }
}
