/*
 * defmt's table of strings, which stays in the ELF file and takes no flash. A log record names a
 * string by its address here, and defmt reserves address 0.
 */

/* Takes any symbol that Zephyr's script defines at this point, which the decoder would reject. */
.before_defmt 0 (INFO) :
{
	BYTE(0)
}

.defmt 0 (INFO) :
{
	. = 1;
	*(.defmt.prim.*)
	*(.defmt.trace.* .defmt.debug.* .defmt.info.* .defmt.warn.* .defmt.error.*)
	KEEP(*(.defmt.end .defmt.end.*))
	*(.defmt.*)
}

ASSERT(SIZEOF(.defmt) < 65534, "defmt's table holds more strings than a record can name")
