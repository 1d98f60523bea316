<?xml version="1.0"?>
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="xml" encoding="UTF-8" indent="yes"/>
  <xsl:strip-space elements="*"/>

  <xsl:template match="@*|node()">
    <xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy>
  </xsl:template>

  <xsl:template match="/PERSON_SYNC">
    <DIRECTORY_SYNC><xsl:apply-templates/></DIRECTORY_SYNC>
  </xsl:template>

  <!-- These two match in FieldTypes as well as in each Transaction. -->
  <xsl:template match="PERSON">
    <DIR_ENTRY class="R"><xsl:apply-templates select="EMPLID | NAME"/></DIR_ENTRY>
  </xsl:template>

  <xsl:template match="NAME">
    <DISPLAY_NAME><xsl:apply-templates select="@*|node()"/></DISPLAY_NAME>
  </xsl:template>
</xsl:stylesheet>
